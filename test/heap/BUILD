load("//test/support:defs.bzl", "tracing_suite")

package(default_testonly = True)

cc_binary(
    name = "churn",
    srcs = ["churn.cc"],
    copts = [
        "-O2",
        "-g",
        "-std=c++17",
        "-fno-builtin",
    ],
    linkopts = ["-pthread"],
    tags = ["no_sanitizers"],
)

tracing_suite(
    name = "reports_test",
    srcs = [
        "growth_test.cc",
        "holds_test.cc",
        "refusal.h",
    ],
    deps = ["//test/trace:trace_maker"],
)

# A sanitized runtime cannot be preloaded.
tracing_suite(
    name = "sampling_test",
    srcs = [
        "refusal.h",
        "sampling_test.cc",
    ],
    programs = [":churn"],
    tags = ["no_sanitizers"],
)
