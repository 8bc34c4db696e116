load("//third_party:combine.bzl", "tool_library")

package(default_visibility = [
    "//collector:__subpackages__",
    "//ctl:__subpackages__",
    "//test:__subpackages__",
    "//trace:__subpackages__",
])

# test/crash builds these again with kill points, so each needs an object of its own.
KILL_POINT_SRCS = [
    "ring_reader.cc",
    "ring_release.cc",
    "transaction.cc",
]

# The tools' view of the shared memory: it maps, checks and copies.
tool_library(
    name = "view",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    alone = KILL_POINT_SRCS,
    deps = [
        "//shm",
        "//third_party:boost_interprocess",
        "//third_party:fmt",
    ],
)

filegroup(
    name = "kill_point_srcs",
    srcs = KILL_POINT_SRCS,
)

filegroup(
    name = "sources",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
)
