# The trace format: docs/trace-format.md.

load("//third_party:combine.bzl", "tool_library")

package(default_visibility = ["//third_party:trace_layer"])

tool_library(
    name = "event",
    srcs = [
        "event.cc",
        "role.cc",
    ],
    hdrs = [
        "event.h",
        "event_copy.h",
        "namer.h",
        "role.h",
    ],
    deps = ["//shm:field"],
)

# What the writer and the reader share.
tool_library(
    name = "format",
    srcs = [
        "checkpoint.cc",
        "event_ranges.cc",
        "file.cc",
        "layout.cc",
        "metadata.cc",
        "payload.cc",
        "stream_sizes.cc",
    ],
    hdrs = [
        "byte_buffer.h",
        "checkpoint.h",
        "event_ranges.h",
        "file.h",
        "format.h",
        "layout.h",
        "metadata.h",
        "payload.h",
        "stream_sizes.h",
        "trace_options.h",
    ],
    visibility = ["//visibility:private"],
    deps = [
        ":event",
        "//third_party:fmt",
    ],
)

# To get a writer with kill points, add these to the `srcs` of a binary that depends on :writer, and define
# SHMTRACE_KILL_POINTS. The linker then has no use for the library's copy.
KILL_POINT_SRCS = ["trace_store.cc"]

filegroup(
    name = "kill_point_srcs",
    srcs = KILL_POINT_SRCS,
)

tool_library(
    name = "writer",
    srcs = [
        "chunk_holds.cc",
        "class_table.cc",
        "held_events.cc",
        "open_async_spans.cc",
        "open_slices.cc",
        "trace_directory.cc",
        "trace_writer.cc",
        "write_behind.cc",
        "tsdl.cc",
        ":kill_point_srcs",
    ],
    hdrs = [
        "chunk_holds.h",
        "class_table.h",
        "held_events.h",
        "open_async_spans.h",
        "open_slices.h",
        "packet_watcher.h",
        "trace_directory.h",
        "trace_store.h",
        "trace_writer.h",
        "write_behind.h",
        "tsdl.h",
    ],
    alone = KILL_POINT_SRCS,
    linkstatic = True,
    deps = [
        ":event",
        ":format",
        "//shm",
        "//shm:kill_point",
    ],
)

tool_library(
    name = "reader",
    srcs = [
        "chunk_holes.cc",
        "chunk_holes.h",
        "joined_snapshots.cc",
        "joined_snapshots.h",
        "lane_reader.cc",
        "lane_reader.h",
        "trace_parts.cc",
        "trace_parts.h",
        "trace_reader.cc",
    ],
    hdrs = [
        "chunk_seams.h",
        "record.h",
        "shortcut.h",
        "trace_reader.h",
    ],
    deps = [
        ":event",
        ":format",
        "//third_party:fmt",
    ],
)

# For builds with another compiler, such as the fuzzers.
filegroup(
    name = "sources",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
)
