load("//third_party:combine.bzl", "tool_library")

# The analyses of `shmtrace report`: a folder for each, and here what they share.
tool_library(
    name = "report",
    srcs = glob([
        "**/*.cc",
        "*/*.h",
    ]),
    hdrs = glob(["*.h"]),
    visibility = ["//ctl:__pkg__"],
    deps = [
        "//base",
        "//ctl/print",
        "//third_party:fmt",
        "//trace/query",
        "//trace/symbols",
    ],
)
