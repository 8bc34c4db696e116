load("//test/support:defs.bzl", "traced_program", "tracing_suite")

traced_program(
    name = "herd",
    srcs = [
        "herd.c",
        "ledger.h",
    ],
    tags = ["no_sanitizers"],
)

# A sanitizer holds on to freed memory, so nothing would level off.
tracing_suite(
    name = "soak_test",
    srcs = [
        "ledger.h",
        "soak_test.cc",
    ],
    programs = [":herd"],
    tags = ["no_sanitizers"],
)
