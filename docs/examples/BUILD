load("//third_party:defs.bzl", "CXX_OPTS")

cc_binary(
    name = "compress",
    srcs = ["compress.cc"],
    copts = CXX_OPTS,
    linkopts = ["-pthread"],
    visibility = ["//test:__subpackages__"],
    deps = [
        "//lib:shmtrace",
        "//third_party:zlib",
    ],
)
