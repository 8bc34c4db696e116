load("//test/support:defs.bzl", "library_suite")

package(default_testonly = True)

cc_binary(
    name = "notes",
    srcs = ["notes.c"],
)

library_suite(
    name = "parsers_test",
    srcs = ["parsers_test.cc"],
    programs = [":notes"],
    deps = ["//collector/patch"],
)
