load("//third_party:defs.bzl", "CXX_OPTS")

# The part of some traces that print, report and export work on.
cc_library(
    name = "select",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = CXX_OPTS,
    visibility = [
        "//ctl:__subpackages__",
        "//test:__subpackages__",
    ],
    deps = [
        "//collector/cli",
        "//collector/symbols",
        "//collector/trace:reader",
        "//ctl/print",
        "//shm/filter:parser",
    ],
)
