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

# The tutorial's program. Users compile the installed source; this target lets the linters see it.
cc_binary(
    name = "server",
    srcs = ["server.c"],
    copts = ["-std=c11"],
    linkopts = ["-pthread"],
    deps = ["//lib:shmtrace"],
)

exports_files(
    ["server.c"],
    visibility = ["//:__pkg__"],
)
