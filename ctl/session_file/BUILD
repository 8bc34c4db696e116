load("@rules_cc//cc:defs.bzl", "cc_library")
load("//third_party:combine.bzl", "tool_library")
load("//third_party:defs.bzl", "CXX_OPTS")

# Apart and unoptimised, since toml++ is slow to compile and session files are short.
cc_library(
    name = "toml",
    srcs = ["toml.cc"],
    hdrs = ["toml.h"],
    copts = CXX_OPTS + ["-O0", "-U_FORTIFY_SOURCE"],
    linkstatic = True,
    deps = ["//third_party:toml"],
)

# The files of `shmtrace save` and `load`.
tool_library(
    name = "session_file",
    srcs = glob(
        ["*.cc"],
        exclude = ["toml.cc"],
    ),
    hdrs = ["session_file.h"],
    copts = CXX_OPTS + ["-O1"],
    visibility = ["//ctl:__pkg__"],
    deps = [
        ":toml",
        "//base",
        "//collector",
        "//ctl/control",
        "//third_party:fmt",
        "//trace/symbols",
    ],
)
