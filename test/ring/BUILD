load("//test/support:defs.bzl", "traced_program", "tracing_suite")
load("//third_party:defs.bzl", "CXX_OPTS", "TEST_OPTS")

exports_files(
    [
        "emit_lines.c",
        "scenarios.c",
        "stress.cc",
    ],
    visibility = ["//test/aarch64:__pkg__"],
)

traced_program(name = "emit_lines")

traced_program(name = "scenarios")

cc_binary(
    name = "untidy_clock.so",
    srcs = ["untidy_clock.c"],
    linkshared = True,
)

cc_library(
    name = "ring_checks",
    testonly = True,
    srcs = ["ring_checks.cc"],
    hdrs = ["ring_checks.h"],
    copts = TEST_OPTS,
    visibility = ["//test/aarch64:__pkg__"],
    deps = [
        "//shm",
        "//test/support",
    ],
)

tracing_suite(
    name = "ring_test",
    srcs = ["ring_test.cc"],
    data = ["//docs/examples:compress"],
    programs = [
        ":emit_lines",
        ":scenarios",
    ],
    deps = [
        ":ring_checks",
        "//shm:field",
    ],
)

# A sanitizer has signal handlers of its own, starts slowly, does not work under strace, and needs options that
# pkg-config does not give.
tracing_suite(
    name = "unsanitized_test",
    srcs = ["unsanitized_test.cc"],
    programs = [
        ":scenarios",
        ":untidy_clock.so",
    ],
    tags = ["no_sanitizers"],
    deps = [":ring_checks"],
)

cc_test(
    name = "stress_test",
    srcs = ["stress.cc"],
    copts = CXX_OPTS,
    linkopts = ["-pthread"],
    tags = ["ring"],
    deps = [
        "//shm",
        "//shm/view",
    ],
)
