load("//test/support:defs.bzl", "library_suite")
load("//third_party:defs.bzl", "TEST_OPTS")

cc_binary(
    name = "sample_tool",
    testonly = True,
    srcs = ["sample_tool.cc"],
    copts = TEST_OPTS,
    deps = ["//base"],
)

library_suite(
    name = "units_test",
    srcs = [
        "cli_test.cc",
        "filter_test.cc",
        "harness_test.cc",
        "pretest_test.cc",
        "structure_test.cc",
    ],
    data = ["//.ci:include-cycles"],
    programs = [":sample_tool"],
    deps = [
        "//base:text",
        "//shm",
        "//shm/filter:parser",
        "//trace/model",
    ],
)
