load("@rules_cc//cc:defs.bzl", "cc_library")

filegroup(
    name = "headers",
    srcs = glob(["include/**/*.h"]),
    visibility = ["//:__pkg__"],
)

# For programs in this workspace. Its runtime part is in libshmtrace.
cc_library(
    name = "lttng",
    hdrs = [":headers"],
    includes = ["include/shmtrace-lttng"],
    visibility = ["//visibility:public"],
    deps = ["//lib:shmtrace"],
)
