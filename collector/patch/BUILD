load("//third_party:combine.bzl", "tool_library")

# Plans the patches behind --patch, --probe and --usdt.
tool_library(
    name = "patch",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//third_party:commands"],
    deps = [
        "//shm",
        "//third_party:fmt",
        "//trace/symbols",
    ],
)
