load("@rules_cc//cc:defs.bzl", "cc_library")
load("//lib:defs.bzl", "runtime_folder")

# The segment, the writers and the event path.
runtime_folder(deps = [
    "//lib:api",
    "//shm",
])

cc_library(
    name = "preload_support",
    hdrs = [
        "patch_support.h",
        "preload_support.h",
    ],
    visibility = ["//lib/unwind:__pkg__"],
    deps = ["//lib:api"],
)
