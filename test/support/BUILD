load("//third_party:combine.bzl", "tool_library")
load("//third_party:defs.bzl", "CXX_OPTS", "TEST_OPTS")

package(
    default_testonly = True,
    default_visibility = ["//test:__subpackages__"],
)

# The harness and the installed tools that TracingTest runs.
cc_library(
    name = "support",
    data = ["//:prefix"],
    deps = [":base"],
)

tool_library(
    name = "base",
    srcs = [
        "files.cc",
        "fixture.cc",
        "json.cc",
        "process.cc",
        "text.cc",
        "trace.cc",
        "wait.cc",
    ],
    hdrs = [
        "files.h",
        "fixture.h",
        "process.h",
        "support.h",
        "text.h",
        "wait.h",
    ],
    copts = TEST_OPTS,
    deps = [
        ":parsing",
        "//third_party:gtest",
        "//third_party:json",
    ],
)

cc_library(
    name = "undisturbed",
    testonly = False,
    hdrs = ["undisturbed.h"],
)

# Optimised, unlike the rest and under sanitizers too: it parses millions of events.
tool_library(
    name = "parsing",
    srcs = [
        "pretty.cc",
        "value.cc",
    ],
    hdrs = [
        "pretty.h",
        "trace.h",
        "value.h",
    ],
    copts = CXX_OPTS + ["-O1"],
    visibility = ["//visibility:private"],
)
