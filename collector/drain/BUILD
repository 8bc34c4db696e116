load("//third_party:combine.bzl", "tool_library")

package(default_visibility = [
    "//third_party:commands",
])

# From a segment's bytes to events in a trace.
tool_library(
    name = "drain",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//base:quiet_thread",
        "//trace/symbols",
        "//trace/ctf:writer",
        "//shm/view",
        "//third_party:fmt",
    ],
)

filegroup(
    name = "sources",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
)
