load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//third_party:combine.bzl", "tool_library")
load("//third_party:defs.bzl", "CXX_OPTS")

package(default_visibility = [
    "//:__pkg__",
    "//ctl:__subpackages__",
    "//docs:__subpackages__",
    "//test:__subpackages__",
])

exports_files(["include/shmtrace/control.h"])

tool_library(
    name = "control",
    srcs = glob(
        ["*.cc"],
        exclude = ["c_api.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//shm/filter:parser",
        "//shm/view",
        "//third_party:fmt",
    ],
)

cc_binary(
    name = "libshmtrace-control.so.1",
    srcs = [
        "c_api.cc",
        "include/shmtrace/control.h",
    ],
    copts = CXX_OPTS,
    linkopts = [
        "-Wl,-soname,libshmtrace-control.so.1",
        "-Wl,--version-script=$(location exports.lds)",
        "-Wl,-z,defs",
        "-Wl,--as-needed",
    ],
    linkshared = True,
    deps = [
        "exports.lds",
        ":control",
        "//third_party:static_cxx_for_libraries",
    ],
)

# For programs in this workspace.
cc_library(
    name = "shmtrace_control",
    srcs = [":libshmtrace-control.so.1"],
    hdrs = ["include/shmtrace/control.h"],
    includes = ["include"],
)
