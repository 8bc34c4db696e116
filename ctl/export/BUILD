load("//third_party:defs.bzl", "CXX_OPTS")

# Traces in the formats of other tools.
cc_library(
    name = "export",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = CXX_OPTS,
    visibility = [
        "//ctl:__subpackages__",
        "//test:__subpackages__",
    ],
    deps = [
        "//collector/cli",
        "//collector/trace:writer",
        "//ctl/print",
        "//ctl/select",
        "//third_party:protozero",
    ],
)
