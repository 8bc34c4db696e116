load("//test/support:defs.bzl", "tracing_suite")

# It compiles the programs itself and preloads the installed runtime, which would bring a sanitizer with it.
tracing_suite(
    name = "patch_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    data = glob(["programs/*"]),
    tags = ["no_sanitizers"],
    deps = ["//test/functions:fixture"],
)
