load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//lib:defs.bzl", "PRELOAD_OPTS", "version_script")

version_script(name = "exports")

exports_files(
    ["exports.txt"],
    visibility = ["//test:__subpackages__"],
)

# It does not link libshmtrace, which it loads only once it can say which directory to use.
cc_binary(
    name = "libshmtrace-attach.so",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    additional_linker_inputs = ["exports.lds"],
    copts = PRELOAD_OPTS,
    linkopts = [
        "-Wl,-soname,libshmtrace-attach.so",
        "-Wl,--version-script=$(location exports.lds)",
        "-Wl,-z,defs,-z,nodelete,-z,now",
        "-Wl,--as-needed",
        "-fno-sanitize=all",
    ],
    linkshared = True,
    visibility = ["//:__pkg__"],
    deps = [
        "//shm",
        "//shm:attach_request",
    ],
)

filegroup(
    name = "code_edits",
    srcs = glob([
        "code_edits.*",
        "loaded_modules.*",
        "mapped_list.h",
    ]),
    visibility = ["//test/attach:__pkg__"],
)
