load("//test/support:defs.bzl", "library_suite", "tracing_suite")

# Compares trace/symbols with binutils' demangler and with llvm-symbolizer.
library_suite(
    name = "symbols_test",
    srcs = [
        "function_names_test.cc",
        "source_lines_test.cc",
    ],
    data = glob(["programs/*"]),
    deps = ["//trace/symbols"],
)

# It compiles the programs itself and preloads the installed runtime, which would bring a sanitizer with it.
tracing_suite(
    name = "names_test",
    srcs = [
        "compiled_names_test.cc",
        "debug_files_test.cc",
        "late_names_test.cc",
        "loader_test.cc",
        "names_fixture.h",
        "thread_names_test.cc",
    ],
    data = glob(["programs/*"]),
    tags = ["no_sanitizers"],
)
