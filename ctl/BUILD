load("//third_party:defs.bzl", "CXX_OPTS")

package(default_visibility = [
    "//:__pkg__",
    "//test:__subpackages__",
])

# Reading rings that no collector drains: inspect, recover, snapshot and trigger.
cc_library(
    name = "forensics",
    srcs = glob(["forensics/*.cc"]),
    hdrs = glob(["forensics/*.h"]),
    copts = CXX_OPTS,
    deps = [
        "//collector/cli",
        "//collector/drain",
    ],
)

cc_library(
    name = "record",
    srcs = glob(["record/*.cc"]),
    hdrs = glob(["record/*.h"]),
    copts = CXX_OPTS,
    deps = [
        "//collector",
        "//ctl/control",
    ],
)

cc_library(
    name = "report",
    srcs = glob(["report/*.cc"]),
    hdrs = glob(["report/*.h"]),
    copts = CXX_OPTS,
    visibility = [
        "//ctl:__subpackages__",
        "//test:__subpackages__",
    ],
    deps = [
        "//collector/symbols",
        "//ctl/print",
        "//ctl/select",
    ],
)

cc_library(
    name = "main",
    srcs = glob([
        "commands/*.cc",
        "commands/*.h",
    ]) + ["main.cc"],
    copts = CXX_OPTS + ["-O1"],  # Options and messages: quicker to compile, and no slower to use.
    deps = [
        ":forensics",
        ":record",
        ":report",
        "//collector/trace:reader",
        "//ctl/export",
        "//ctl/print",
        "//ctl/select",
        "//ctl/top",
    ],
    alwayslink = True,
)

cc_binary(
    name = "shmtrace",
    deps = [":main"],
)
