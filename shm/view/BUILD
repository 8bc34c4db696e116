load("//third_party:defs.bzl", "CXX_OPTS")

package(default_visibility = [
    "//collector:__subpackages__",
    "//ctl:__subpackages__",
    "//test:__subpackages__",
])

# The tools' view of the shared memory: it maps, checks and copies.
cc_library(
    name = "view",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = CXX_OPTS,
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
