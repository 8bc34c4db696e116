load("//third_party:defs.bzl", "CXX_OPTS")

package(default_visibility = [
    "//ctl:__subpackages__",
    "//test:__subpackages__",
])

# Escaped text and JSON Lines, for every command.
cc_library(
    name = "text",
    hdrs = [
        "escape.h",
        "json_line.h",
        "number.h",
    ],
    deps = ["//collector/cli:text"],
)

cc_library(
    name = "print",
    srcs = [
        "call_tree.cc",
        "event_printer.cc",
        "field_format.cc",
        "printf_message.cc",
    ],
    hdrs = [
        "call_tree.h",
        "event_printer.h",
        "field_format.h",
        "printf_message.h",
    ],
    copts = CXX_OPTS,
    deps = [
        ":text",
        "//collector/trace:event",
        "//shm:field",
    ],
)
