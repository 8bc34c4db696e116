load("//test/support:defs.bzl", "library_suite")
load("//third_party:defs.bzl", "TEST_OPTS")

cc_binary(
    name = "write_numbers",
    testonly = True,
    srcs = [
        "write_numbers.cc",
        "//trace/ctf:kill_point_srcs",
    ],
    copts = TEST_OPTS + ["-DSHMTRACE_KILL_POINTS"],
    deps = [
        "//trace/ctf:writer",
        "//shm:kill_point",
    ],
)

library_suite(
    name = "trace_test",
    srcs = [
        "format_test.cc",
        "packed_run_test.cc",
        "print_test.cc",
        "random_trace_test.cc",
        "recovery_test.cc",
        "trace_fixture.cc",
        "trace_fixture.h",
        "write_behind_test.cc",
    ],
    programs = [":write_numbers"],
    deps = [
        "//collector/drain",
        "//trace/ctf:reader",
        "//trace/ctf:writer",
        "//ctl/print",
        "//base:text",
    ],
)

cc_library(
    name = "trace_maker",
    testonly = True,
    hdrs = ["trace_maker.h"],
    visibility = ["//test:__subpackages__"],
    deps = ["//trace/ctf:writer"],
)
