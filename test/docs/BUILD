load("//test/support:defs.bzl", "traced_program", "tracing_suite")

traced_program(name = "waiter")

# It reads the installed manual, and links its samples as users do, without a sanitizer's options.
tracing_suite(
    name = "docs_test",
    srcs = [
        "docs_test.cc",
        "page.cc",
        "page.h",
    ],
    data = [
        "given.h",
        "//:dev",
    ],
    programs = [":waiter"],
    tags = ["no_sanitizers"],
)
