load("//third_party:combine.bzl", "tool_library")

# The index by which --from skips the start of a trace. The collector and the readers both build it.
tool_library(
    name = "seek",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//third_party:trace_layer"],
    deps = [
        "//base",
        "//third_party:fmt",
        "//trace/ctf:reader",
        "//trace/ctf:writer",
        "//trace/model",
    ],
)
