load("//third_party:combine.bzl", "tool_library")

# The live table of `shmtrace top`.
tool_library(
    name = "top",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//ctl:__pkg__"],
    deps = [
        "//base",
        "//collector/drain",
        "//ctl/control",
        "//ctl/report",
        "//trace/model",
    ],
)
