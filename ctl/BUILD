load("//third_party:combine.bzl", "tool_library")
load("//third_party:defs.bzl", "CXX_OPTS")

package(default_visibility = [
    "//:__pkg__",
    "//test:__subpackages__",
])

# Reading rings that no collector drains: inspect, recover, snapshot and trigger.
tool_library(
    name = "forensics",
    srcs = glob(["forensics/*.cc"]),
    hdrs = glob(["forensics/*.h"]),
    deps = [
        "//base",
        "//collector",
        "//collector/drain",
        "//trace/model",
    ],
)

tool_library(
    name = "record",
    srcs = glob(["record/*.cc"]),
    hdrs = glob(["record/*.h"]),
    deps = [
        "//collector",
        "//collector/sources",
        "//ctl/attach",
        "//ctl/control",
        "//third_party:fmt",
    ],
)

tool_library(
    name = "main",
    srcs = glob([
        "commands/*.cc",
        "commands/*.h",
    ]) + ["main.cc"],
    copts = CXX_OPTS + ["-O1"],  # Options and messages: quicker to compile, and no slower to use.
    deps = [
        ":forensics",
        ":record",
        "//trace/ctf:reader",
        "//ctl/export",
        "//ctl/print",
        "//ctl/report",
        "//ctl/session_file",
        "//trace/query",
        "//ctl/top",
    ],
    alwayslink = True,
)

cc_binary(
    name = "shmtrace",
    deps = [
        ":main",
        "//third_party:static_cxx_for_commands",
    ],
)
