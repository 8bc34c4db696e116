load("//test/support:defs.bzl", "tracing_suite")

package(default_testonly = True)

tracing_suite(
    name = "reports_test",
    srcs = ["holds_test.cc"],
    deps = ["//test/trace:trace_maker"],
)
