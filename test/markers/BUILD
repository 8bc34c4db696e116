load("//test/support:defs.bzl", "tracing_suite")

# The suite compiles the programs itself, as a user would, against the installed tree.
tracing_suite(
    name = "markers_test",
    srcs = [
        "compile_test.cc",
        "markers_test.cc",
        "toolchain.h",
    ],
    data = glob(["programs/*"]),
    tags = ["no_sanitizers"],
)
