load("//third_party:combine.bzl", "tool_library")

# The analyses of `shmtrace report`: a folder for each, and here what they share.
tool_library(
    name = "report",
    srcs = glob([
        "**/*.cc",
        "*/*.h",
    ]),
    hdrs = glob(["*.h"]),
    alone = ["saved_report.cc"],
    visibility = [
        "//ctl:__pkg__",
        "//ctl/top:__pkg__",
    ],
    deps = [
        "//base",
        "//ctl/print",
        "//third_party:fmt",
        "//third_party:json",
        "//trace/query",
        "//trace/symbols",
    ],
)
