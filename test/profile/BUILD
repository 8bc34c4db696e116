load("//test/support:defs.bzl", "traced_program", "tracing_suite")

package(default_testonly = True)

traced_program(
    name = "requests",
    srcs = [
        "requests.c",
        "spin.h",
    ],
    copts = ["-g"],
)

# The tests compile workload.c themselves, in several ways and with no runtime.
tracing_suite(
    name = "profile_test",
    srcs = [
        "profile_fixture.h",
        "reach_test.cc",
        "report_test.cc",
        "requests_test.cc",
        "sleep_test.cc",
        "unwind_test.cc",
    ],
    data = [
        "spin.h",
        "workload.c",
    ],
    programs = [":requests"],
    deps = ["//test/trace:trace_maker"],
)
