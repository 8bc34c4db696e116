load("//third_party:combine.bzl", "tool_library")

package(default_visibility = [
    "//third_party:commands",
    "//trace/query:__pkg__",
])

# From addresses to functions' names, and from patterns to addresses.
tool_library(
    name = "symbols",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//shm/filter",
        "//shm/view",
        "//third_party:demangler",
        "//third_party:elfutils",
        "//third_party:fmt",
        "//third_party:lzma",
        "//third_party:zlib",
        "//third_party:zstd",
        "//trace/ctf:event",
    ],
)

filegroup(
    name = "sources",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
)
