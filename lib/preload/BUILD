load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//lib:__subpackages__"])

# Each preload compiles it for itself.
exports_files(["unloads.cc"])

# What the preloads share.
cc_library(
    name = "preload",
    hdrs = glob(["*.h"]),
    deps = ["//lib/unwind:unwinder"],
)
