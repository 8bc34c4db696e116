load("//third_party:combine.bzl", "tool_library")

package(default_visibility = [
    "//third_party:commands",
])

# Escaped text and JSON Lines, for every command.
cc_library(
    name = "text",
    hdrs = [
        "escape.h",
        "json_line.h",
        "number.h",
        "wall_time.h",
    ],
    deps = ["//collector/cli:text"],
)

tool_library(
    name = "print",
    srcs = [
        "call_tree.cc",
        "field_format.cc",
        "json_printer.cc",
        "line_style.cc",
        "printf_message.cc",
        "stack_format.cc",
        "text_printer.cc",
    ],
    hdrs = [
        "call_tree.h",
        "event_printer.h",
        "field_format.h",
        "json_printer.h",
        "line_buffer.h",
        "line_style.h",
        "printf_message.h",
        "stack_format.h",
        "text_printer.h",
    ],
    deps = [
        ":text",
        "//collector/trace:event",
        "//shm:field",
    ],
)

# For the fuzzers, which are built by another compiler.
filegroup(
    name = "sources",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
)
