load("//third_party:defs.bzl", "CXX_OPTS")

package(default_visibility = [
    "//collector:__subpackages__",
    "//ctl:__subpackages__",
    "//test:__subpackages__",
])

# From a segment's bytes to events in a trace.
cc_library(
    name = "drain",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = CXX_OPTS,
    deps = [
        "//collector/symbols",
        "//collector/trace:writer",
        "//shm/view",
    ],
)

filegroup(
    name = "sources",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
)
