load("//lib:defs.bzl", "runtime_folder")

# The part of libshmtrace that serves these headers.
runtime_folder(deps = [
    "//lib/core:runtime",
    "//lib/markers:runtime",
    "//lib/modules:runtime",
])

load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "signature",
    hdrs = ["signature.h"],
    visibility = ["//lib/lttng/stand_in:__pkg__"],
    deps = ["//shm:field"],
)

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
