load("//third_party:defs.bzl", "CXX_OPTS")

package(default_visibility = [
    "//collector:__subpackages__",
    "//ctl:__subpackages__",
    "//test:__subpackages__",
])

# From addresses to functions' names, and from patterns to addresses.
cc_library(
    name = "symbols",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = CXX_OPTS,
    deps = [
        "//collector/trace:event",
        "//shm/view",
        "//third_party:elfutils",
    ],
)

filegroup(
    name = "sources",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
)
