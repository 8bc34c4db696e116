load("//third_party:combine.bzl", "tool_library")

# Traces in the formats of other tools: a folder for each format, and here what they share.
tool_library(
    name = "export",
    srcs = glob([
        "**/*.cc",
        "*/*.h",
    ]),
    hdrs = glob(["*.h"]),
    visibility = ["//ctl:__pkg__"],
    deps = [
        "//base",
        "//ctl/output",
        "//ctl/print",
        "//third_party:fmt",
        "//third_party:protozero",
        "//trace/ctf:writer",
        "//trace/query",
    ],
)
