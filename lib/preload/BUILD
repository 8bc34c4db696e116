load("//lib:version_script.bzl", "version_script")
load("//third_party:defs.bzl", "RUNTIME_OPTS")

# Inside malloc, a sanitizer is not ready yet, and gcc must not turn calls into one another.
PRELOAD_OPTS = RUNTIME_OPTS + [
    "-fno-sanitize=all",
    "-fno-builtin-malloc",
    "-fno-builtin-calloc",
    "-fno-builtin-realloc",
    "-fno-builtin-free",
    "-fasynchronous-unwind-tables",
]

cc_library(
    name = "common",
    srcs = [
        "unwinder.cc",
        "//lib:unwinding_sources",
    ],
    hdrs = glob(["*.h"]),
    copts = PRELOAD_OPTS,
    linkstatic = True,
    deps = [
        "//lib:preload_support",
        "//shm",
    ],
)

[(
    version_script(name = name),
    # libshmtrace is named by its path: as a dependency, it would bring Bazel's RUNPATH with it.
    cc_binary(
        name = "libshmtrace-%s.so" % name,
        srcs = srcs + ["unloads.cc"],
        additional_linker_inputs = [
            name + ".lds",
            "//lib:libshmtrace.so.1",
        ],
        copts = PRELOAD_OPTS,
        linkopts = linkopts + [
            "$(location //lib:libshmtrace.so.1)",
            "-Wl,-soname,libshmtrace-%s.so" % name,
            "-Wl,--version-script=$(location %s.lds)" % name,
            "-Wl,-rpath,$$ORIGIN",
            "-Wl,-z,defs,-z,nodelete,-z,now",
            "-Wl,--as-needed",
            "-fno-sanitize=all",
        ],
        linkshared = True,
        deps = [":common"],
    ),
) for name, srcs, linkopts in [
    (
        "malloc",
        [
            "malloc.cc",
            "operators.cc",
        ],
        ["-Wl,-z,initfirst"],
    ),
    (
        "locks",
        ["locks.cc"],
        [],
    ),
]]

filegroup(
    name = "libraries",
    srcs = [
        ":libshmtrace-locks.so",
        ":libshmtrace-malloc.so",
    ],
    visibility = ["//:__pkg__"],
)

filegroup(
    name = "exports",
    srcs = glob(["*.txt"]),
    visibility = ["//test:__subpackages__"],
)
