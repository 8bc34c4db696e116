load("//third_party:combine.bzl", "tool_library")

# Plans the patches of --patch, --probe and --usdt, and sends them to the processes.
tool_library(
    name = "patch",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//third_party:commands"],
    deps = [
        "//base",
        "//collector/drain",
        "//third_party:elfutils",
        "//third_party:fmt",
        "//third_party:zydis",
        "//trace/symbols",
    ],
)

# For the fuzzers, which are built by another compiler: all that needs no process.
filegroup(
    name = "planning_sources",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "patch_tally.*",
            "patcher.*",
        ],
    ),
    visibility = ["//test/fuzz:__pkg__"],
)

filegroup(
    name = "probe_spec_sources",
    srcs = glob(["probe_spec.*"]),
    visibility = ["//test/fuzz:__pkg__"],
)
