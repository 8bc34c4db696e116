load("@rules_cc//cc:defs.bzl", "cc_library")
load("//third_party:combine.bzl", "tool_library")
load("//third_party:defs.bzl", "CXX_OPTS")

# What the command-line tools share.
tool_library(
    name = "base",
    srcs = ["command_line.cc"],
    hdrs = ["command_line.h"],
    # CLI11 is slow to optimise and never hot.
    copts = CXX_OPTS + [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    visibility = [
        "//third_party:commands",
        "//trace/query:__pkg__",
        "//trace/seek:__pkg__",
    ],
    deps = [
        ":log",
        ":text",
        "//third_party:cli11",
    ],
)

# Optimised, because spdlog brings a copy of fmt, which the linker may keep for the whole program.
tool_library(
    name = "log",
    srcs = ["log.cc"],
    hdrs = ["log.h"],
    deps = [
        ":text",
        "//third_party:spdlog",
    ],
)

# Text, without the command line and the log.
tool_library(
    name = "text",
    srcs = [
        "printable.cc",
        "rows.cc",
        "suggest.cc",
        "table.cc",
        "terminal.cc",
        "units.cc",
        "words.cc",
    ],
    hdrs = [
        "escape.h",
        "json_line.h",
        "line_buffer.h",
        "number.h",
        "printable.h",
        "rows.h",
        "suggest.h",
        "table.h",
        "terminal.h",
        "units.h",
        "wall_time.h",
        "words.h",
    ],
    visibility = [
        "//third_party:commands",
        "//trace/query:__pkg__",
        "//trace/seek:__pkg__",
    ],
    deps = ["//third_party:fmt"],
)

cc_library(
    name = "quiet_thread",
    hdrs = ["quiet_thread.h"],
    visibility = [
        "//collector/drain:__pkg__",
        "//trace/query:__pkg__",
    ],
)

filegroup(
    name = "quiet_thread_sources",
    srcs = ["quiet_thread.h"],
    visibility = ["//test/fuzz:__pkg__"],
)

# For the fuzzers, which are built by another compiler.
filegroup(
    name = "printing_sources",
    srcs = glob([
        "escape.h",
        "json_line.h",
        "line_buffer.h",
        "number.h",
        "printable.*",
        "wall_time.h",
        "terminal.*",
    ]),
    visibility = ["//test/fuzz:__pkg__"],
)

filegroup(
    name = "wording_sources",
    srcs = glob([
        "number.h",
        "suggest.*",
        "units.*",
        "words.*",
    ]),
    visibility = ["//test/fuzz:__pkg__"],
)
