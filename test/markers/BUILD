load("//test/support:defs.bzl", "tracing_suite")
load("//third_party:defs.bzl", "RUNTIME_OPTS")

# The runtime as one object, unoptimised to build quickly. Only the tools parse filters.
genrule(
    name = "aarch64_runtime",
    testonly = True,
    srcs = ["//lib:sources"],
    outs = ["aarch64_runtime.o"],
    cmd = "aarch64-linux-gnu-g++ " + " ".join(RUNTIME_OPTS) +
          " -O0 -I. -Ilib/include -r -o $@" +
          " $$(printf '%s\\n' $(SRCS) | grep '[.]cc$$' | grep -vE 'filter/(lexer|parser)')",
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
