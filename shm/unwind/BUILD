load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = [
    "//collector:__subpackages__",
    "//lib:__subpackages__",
    "//shm:__pkg__",
    "//test:__subpackages__",
])

# Reads .eh_frame, for the runtime's unwinder and for the profiler's.
cc_library(
    name = "unwind",
    hdrs = glob(["*.h"]),
    deps = ["//shm:field"],
)

filegroup(
    name = "sources",
    srcs = glob(["*.h"]),
)
