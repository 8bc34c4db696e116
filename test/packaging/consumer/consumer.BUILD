load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "shared",
    srcs = ["markers.c"],
    deps = ["@shmtrace"],
)

cc_binary(
    name = "static",
    srcs = ["markers.c"],
    deps = ["@shmtrace//:static"],
)

cc_binary(
    name = "control",
    srcs = ["control.cc"],
    copts = ["-std=c++17"],
    deps = [
        "@shmtrace",
        "@shmtrace//:control",
    ],
)

cc_binary(
    name = "lttng",
    srcs = ["lttng.c"],
    deps = ["@shmtrace//:lttng"],
)
