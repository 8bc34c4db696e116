load("//third_party:combine.bzl", "tool_library")

# What `shmtrace record` can record besides a program's own markers: a folder for each source, and here what they share.
tool_library(
    name = "sources",
    srcs = glob([
        "**/*.cc",
        "*/*.h",
    ]),
    hdrs = glob(["*.h"]),
    visibility = ["//third_party:ctl_layer"],
    deps = [
        "//base",
        "//collector",
        "//collector/patch",
        "//shm/unwind",
        "//third_party:fmt",
        "//trace/symbols",
    ],
)
