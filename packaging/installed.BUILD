# The build_file of a new_local_repository whose path is shmtrace's prefix. The source tree has the same targets.

load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "headers",
    hdrs = glob(["include/shmtrace/**"]),
    strip_include_prefix = "include",
    visibility = ["//visibility:private"],
)

cc_library(
    name = "shmtrace",
    srcs = ["lib/libshmtrace.so.1"],
    deps = [":headers"],
)

cc_library(
    name = "static",
    srcs = ["lib/libshmtrace.a"],
    linkopts = ["-Wl,-z,nodelete,--export-dynamic-symbol=__gmon_start__"],
    deps = [":headers"],
)

cc_library(
    name = "control",
    srcs = ["lib/libshmtrace-control.so.1"],
    deps = [":headers"],
)

cc_library(
    name = "lttng",
    hdrs = glob(["include/shmtrace-lttng/**"]),
    includes = ["include/shmtrace-lttng"],
    deps = [":shmtrace"],
)
