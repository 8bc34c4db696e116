load("//test/support:defs.bzl", "traced_program", "tracing_suite")

traced_program(
    name = "linked",
    srcs = [
        "programs/linked.c",
        "programs/traced.h",
    ],
    copts = ["-finstrument-functions"],
)

tracing_suite(
    name = "tools_test",
    srcs = [
        "function_fixture.h",
        "tools_test.cc",
    ],
    programs = [":linked"],
)

# It compiles the programs itself and preloads the installed runtime, which would bring a sanitizer with it.
tracing_suite(
    name = "functions_test",
    srcs = [
        "chunks_test.cc",
        "compilers_test.cc",
        "filters_test.cc",
        "function_fixture.h",
        "real_code_test.cc",
        "trees_test.cc",
    ],
    data = glob(["programs/*"]),
    tags = ["no_sanitizers"],
)

cc_library(
    name = "fixture",
    testonly = True,
    hdrs = ["function_fixture.h"],
    visibility = ["//test/patch:__pkg__"],
)
