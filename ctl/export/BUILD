load("//third_party:combine.bzl", "tool_library")

# Traces in the formats of other tools.
tool_library(
    name = "export",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//ctl:__pkg__"],
    deps = [
        "//base",
        "//trace/ctf:writer",
        "//ctl/print",
        "//trace/query",
        "//third_party:protozero",
    ],
)
