load("//third_party:defs.bzl", "CXX_OPTS")

# The live table of `shmtrace top`.
cc_library(
    name = "top",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = CXX_OPTS,
    visibility = ["//ctl:__subpackages__"],
    deps = [
        "//collector/cli",
        "//collector/drain",
        "//ctl:report",
        "//ctl/control",
        "//ctl/print",
    ],
)
