load("//third_party:combine.bzl", "tool_library")

package(default_visibility = [
    "//ctl:__pkg__",
    "//test:__subpackages__",
])

# `record --attach`: makes a running process load libshmtrace-attach.so, and undoes that library's changes.
tool_library(
    name = "attach",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//base",
        "//shm:attach_request",
        "//shm/view",
        "//third_party:elfutils",
        "//third_party:fmt",
        "//trace/symbols",
    ],
)

# test/attach builds it again with kill points.
filegroup(
    name = "kill_point_srcs",
    srcs = glob(["*.cc"]),
)
