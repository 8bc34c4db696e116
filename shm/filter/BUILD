load("//third_party:defs.bzl", "CXX_OPTS", "RUNTIME_OPTS")

package(default_visibility = [
    "//collector:__subpackages__",
    "//ctl:__subpackages__",
    "//shm:__subpackages__",
    "//test:__subpackages__",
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
    visibility = [
        "//collector:__subpackages__",
        "//ctl:__subpackages__",
        "//lib:__subpackages__",
        "//shm:__subpackages__",
        "//test:__subpackages__",
    ],
    deps = ["//shm:field"],
)

cc_library(
    name = "parser",
    srcs = [
        "lexer.cc",
        "lexer.h",
        "parser.cc",
    ],
    hdrs = ["parser.h"],
    copts = CXX_OPTS,
    deps = [":filter"],
)

# The fuzzer compiles these itself, with clang.
filegroup(
    name = "sources",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    visibility = ["//test/fuzz:__pkg__"],
)
