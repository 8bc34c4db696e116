load("//third_party:combine.bzl", "tool_library")

package(default_visibility = [
    "//third_party:ctl_layer",
])

tool_library(
    name = "print",
    srcs = [
        "field_format.cc",
        "json_printer.cc",
        "line_style.cc",
        "printf_message.cc",
        "stack_format.cc",
        "text_printer.cc",
    ],
    hdrs = [
        "event_printer.h",
        "field_format.h",
        "json_printer.h",
        "line_style.h",
        "printf_message.h",
        "stack_format.h",
        "text_printer.h",
    ],
    deps = [
        "//base:text",
        "//trace/ctf:event",
        "//shm:field",
        "//trace/model",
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
