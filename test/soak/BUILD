load("//test/support:defs.bzl", "traced_program", "tracing_suite")

traced_program(
    name = "herd",
    srcs = [
        "herd.c",
        "ledger.h",
    ],
    tags = ["no_sanitizers"],
)

cc_binary(
    name = "shop",
    testonly = True,
    srcs = ["shop.c"],
    copts = ["-fno-builtin"],
    tags = ["no_sanitizers"],
)

# A sanitizer holds on to freed memory, so nothing would level off.
tracing_suite(
    name = "soak_test",
    srcs = [
        "ledger.h",
        "levels.h",
        "soak_test.cc",
    ],
    programs = [
        ":herd",
        ":shop",
    ],
    tags = ["no_sanitizers"],
)
