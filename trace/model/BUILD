load("//third_party:combine.bzl", "tool_library")

package(default_visibility = [
    "//third_party:ctl_layer",
    "//trace/query:__pkg__",
    "//trace/seek:__pkg__",
])

# From events to the processes, threads and slices that they describe.
tool_library(
    name = "model",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//third_party:fmt",
        "//trace/ctf:event",
    ],
)

# For the fuzzers, which are built by another compiler.
filegroup(
    name = "sources",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
)

exports_files(
    ["histogram.h"],
    visibility = ["//test/fuzz:__pkg__"],
)
