load("//third_party:combine.bzl", "tool_library")

# The live table of `shmtrace top`.
tool_library(
    name = "top",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//third_party:commands"],
    deps = [
        "//base",
        "//collector/drain",
        "//ctl:report",
        "//ctl/control",
        "//ctl/print",
    ],
)
