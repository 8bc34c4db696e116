load("@rules_cc//cc:defs.bzl", "cc_library")
load("//third_party:combine.bzl", "tool_library")
load("//third_party:defs.bzl", "RUNTIME_OPTS")

package(default_visibility = [
    "//collector:__subpackages__",
    "//ctl:__subpackages__",
    "//lib:__subpackages__",
    "//shm:__subpackages__",
    "//test:__subpackages__",
    "//trace:__subpackages__",
])

cc_library(
    name = "filter",
    srcs = [
        "filter.cc",
        "glob.cc",
    ],
    hdrs = [
        "filter.h",
        "glob.h",
    ],
    copts = RUNTIME_OPTS,
    linkstatic = True,
    deps = ["//shm:field"],
)

tool_library(
    name = "parser",
    srcs = [
        "lexer.cc",
        "lexer.h",
        "parser.cc",
    ],
    hdrs = ["parser.h"],
    visibility = [
        "//collector:__subpackages__",
        "//ctl:__subpackages__",
        "//test:__subpackages__",
        "//trace:__subpackages__",
    ],
    deps = [":filter"],
)

# For builds with another compiler, such as the fuzzers.
filegroup(
    name = "sources",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
)
