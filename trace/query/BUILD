load("//third_party:combine.bzl", "tool_library")

# The part of some traces that print, report and export work on.
tool_library(
    name = "query",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//third_party:ctl_layer"],
    deps = [
        "//base",
        "//base:quiet_thread",
        "//trace/symbols",
        "//trace/ctf:reader",
        "//trace/model",
        "//trace/seek",
        "//shm/filter:parser",
    ],
)
