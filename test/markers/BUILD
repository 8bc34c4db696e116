load("//test/support:defs.bzl", "tracing_suite")
load("//third_party:combine.bzl", "combined")
load("//third_party:defs.bzl", "RUNTIME_ALONE", "RUNTIME_OPTS")

RUNTIME_UNITS = combined(
    "aarch64_runtime",
    ["//lib:sources"],
    alone = RUNTIME_ALONE,
    exclude = ["shm/filter/lexer.cc", "shm/filter/parser.cc"],  # Only the tools parse filters.
)

# The runtime as one object, unoptimised to build quickly.
genrule(
    name = "aarch64_runtime",
    testonly = True,
    srcs = ["//lib:sources"] + RUNTIME_UNITS,
    outs = ["aarch64_runtime.o"],
    cmd = "aarch64-linux-gnu-g++ " + " ".join(RUNTIME_OPTS) +
          " -O0 -I. -Ilib/include -r -o $@ $$(find -L $(locations %s) -name '*.cc')" % RUNTIME_UNITS[0],
    visibility = ["//test:__subpackages__"],
)

# The suite compiles the programs itself, as a user would, against the installed tree.
tracing_suite(
    name = "markers_test",
    srcs = [
        "compile_test.cc",
        "markers_test.cc",
        "toolchain.h",
    ],
    data = glob(["programs/*"]) + [":aarch64_runtime"],
    tags = ["no_sanitizers"],
)
