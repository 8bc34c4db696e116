"""Macros for test suites and the small programs that they trace.

    traced_program(name = "count_to", srcs = ["count_to.c"])

    tracing_suite(name = "ring_test", srcs = ["ring_test.cc"], programs = [":count_to"])

The suite includes "test/support/support.h" and finds the program as program("count_to").
"""

load("//third_party:combine.bzl", "combined")
load("//third_party:defs.bzl", "CXX_OPTS", "TEST_OPTS")

def library_suite(name, srcs, programs = [], data = [], deps = [], copts = [], size = "medium", **kwargs):
    """A GoogleTest suite with the harness but without the installed tools, so without TracingTest."""
    native.cc_library(name = name + "_sources", testonly = True, textual_hdrs = srcs)
    native.cc_test(
        name = name,
        size = size,
        srcs = combined(name, srcs, testonly = True, tags = ["manual"]),
        copts = TEST_OPTS + copts,
        data = programs + data,
        deps = [":%s_sources" % name, "//test/support:base"] + deps,
        **kwargs
    )

def tracing_suite(name, srcs, deps = [], **kwargs):
    """A GoogleTest suite with the harness and the installed tools. Takes library_suite's arguments."""
    library_suite(name = name, srcs = srcs, deps = ["//test/support"] + deps, **kwargs)

def traced_program(name, srcs = None, deps = [], copts = [], linkopts = [], runtime = "//lib:shmtrace", **kwargs):
    """A program linked with `runtime`: C11 if its sources end in .c, else C++. `srcs` defaults to NAME.c."""
    srcs = srcs or [name + ".c"]
    is_c = any([source.endswith(".c") for source in srcs])
    native.cc_binary(
        name = name,
        testonly = True,
        srcs = srcs,
        copts = (["-std=c11", "-D_GNU_SOURCE"] if is_c else CXX_OPTS) + copts,
        linkopts = ["-pthread"] + linkopts,
        deps = [runtime] + deps,
        **kwargs
    )
