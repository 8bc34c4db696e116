load("//third_party:combine.bzl", "tool_library")

package(default_visibility = [
    "//collector:__subpackages__",
    "//ctl:__subpackages__",
    "//test:__subpackages__",
    "//trace:__subpackages__",
])

# The tools' view of the shared memory: it maps, checks and copies.
tool_library(
    name = "view",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//shm",
        "//third_party:boost_interprocess",
    ],
)

filegroup(
    name = "kill_point_srcs",
    srcs = ["ring_reader.cc", "ring_release.cc", "transaction.cc"],
)

filegroup(
    name = "sources",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
)
