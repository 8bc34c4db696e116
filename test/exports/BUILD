load("//test/support:defs.bzl", "traced_program", "tracing_suite")

traced_program(
    name = "workshop",
    copts = [
        "-finstrument-functions",
        "-O0",
        "-U_FORTIFY_SOURCE",
        "-g",
    ],
)

cc_binary(
    name = "pantry",
    testonly = True,
    srcs = ["pantry.c"],
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    linkopts = ["-pthread"],
)

tracing_suite(
    name = "exports_test",
    srcs = [
        "csv_test.cc",
        "export_fixture.h",
        "otlp_test.cc",
        "output_test.cc",
        "page_test.cc",
        "pprof_test.cc",
        "profiles_test.cc",
        "proto_reader.h",
        "spans_test.cc",
        "timeline_readers.h",
        "timelines_test.cc",
    ],
    data = glob(["*.proto"]),
    programs = [
        ":pantry",
        ":workshop",
    ],
    deps = ["//test/trace:trace_maker"],
)

# It installs from npm, runs a browser, and exports 100 million events in each format.
tracing_suite(
    name = "release_test",
    size = "enormous",
    srcs = [
        "export_fixture.h",
        "release_test.cc",
    ],
    data = ["viewers.js"],
    programs = [":workshop"],
    tags = [
        "manual",
        "release",
    ],
    deps = ["//test/trace:trace_maker"],
)
