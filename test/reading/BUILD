load("//test/support:defs.bzl", "traced_program", "tracing_suite")

traced_program(
    name = "crossing",
    srcs = ["crossing.cc"],
)

traced_program(name = "handoff")

traced_program(name = "stages")

traced_program(name = "worker")

tracing_suite(
    name = "reading_test",
    srcs = [
        "async_test.cc",
        "breakdown_test.cc",
        "gate_test.cc",
        "live_index_test.cc",
        "live_test.cc",
        "overlap_test.cc",
        "print_report_test.cc",
        "read_ahead_test.cc",
        "reading_fixture.h",
        "seek_test.cc",
        "selection_test.cc",
        "slowest_test.cc",
        "stall_test.cc",
        "summary_test.cc",
        "terminal.h",
        "within_test.cc",
    ],
    data = ["//test/compat:released/inputs.tar.xz"],
    programs = [
        ":crossing",
        ":handoff",
        ":stages",
        ":worker",
    ],
    deps = [
        "//base:text",
        "//test/trace:trace_maker",
        "//trace/query",
        "//trace/seek",
    ],
)
