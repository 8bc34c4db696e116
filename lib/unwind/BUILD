load("@rules_cc//cc:defs.bzl", "cc_library")
load("//lib:defs.bzl", "PRELOAD_OPTS", "runtime_folder")

# Reads unwind tables and stacks. Only the preloads walk whole stacks.
runtime_folder(
    exclude = ["unwinder.*"],
    deps = [
        "//lib/core:runtime",
        "//shm/unwind",
    ],
)

# All of it again, without a sanitizer.
cc_library(
    name = "unwinder",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = PRELOAD_OPTS,
    linkstatic = True,
    visibility = ["//lib/preload:__pkg__"],
    deps = [
        "//lib/core:preload_support",
        "//shm",
        "//shm/unwind",
    ],
)
