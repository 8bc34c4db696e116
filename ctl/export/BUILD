load("//third_party:combine.bzl", "tool_library")

# Traces in the formats of other tools: a folder for each format, and here what they share.
tool_library(
    name = "export",
    srcs = glob([
        "**/*.cc",
        "*/*.h",
    ]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//ctl:__pkg__",
        "//ctl/report:__pkg__",
    ],
    deps = [
        "//base",
        "//ctl/print",
        "//third_party:fmt",
        "//third_party:protozero",
        "//third_party:zlib",
        "//third_party:zstd",
        "//trace/ctf:writer",
        "//trace/query",
    ],
)
