load("//third_party:combine.bzl", "tool_library")

# The files that `export` and `report --html` write: staged, perhaps compressed, and renamed when whole.
tool_library(
    name = "output",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//ctl:__subpackages__"],
    deps = [
        "//third_party:fmt",
        "//third_party:zlib",
        "//third_party:zstd",
        "//trace/ctf:reader",
    ],
)
