load("//third_party:combine.bzl", "tool_library")
load("//third_party:defs.bzl", "CXX_OPTS")

package(default_visibility = [
    "//:__pkg__",
    "//third_party:commands",
])

# test/crash builds these again with kill points, so each needs an object of its own.
KILL_POINT_SRCS = [
    "collector.cc",
    "progress_log.cc",
]

tool_library(
    name = "collector",
    srcs = glob(
        ["*.cc"],
        exclude = ["main.cc"],
    ),
    hdrs = glob(["*.h"]),
    alone = KILL_POINT_SRCS,
    deps = [
        "//base",
        "//collector/drain",
        "//third_party:fmt",
        "//trace/seek",
    ],
)

cc_library(
    name = "main",
    srcs = ["main.cc"],
    copts = CXX_OPTS,
    deps = [":collector"],
    alwayslink = True,
)

cc_binary(
    name = "shmtrace-collector",
    deps = [
        ":main",
        "//third_party:static_cxx_for_commands",
    ],
)

filegroup(
    name = "kill_point_srcs",
    srcs = KILL_POINT_SRCS,
)
