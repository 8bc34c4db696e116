load("//third_party:combine.bzl", "tool_library")

# The part of some traces that print, report and export work on.
tool_library(
    name = "select",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//third_party:commands"],
    deps = [
        "//collector/cli",
        "//collector/symbols",
        "//collector/trace:reader",
        "//ctl/print",
        "//shm/filter:parser",
    ],
)
