load("//test/support:defs.bzl", "traced_program", "tracing_suite")

traced_program(
    name = "repeat",
    copts = ["-finstrument-functions"],
    tags = ["no_sanitizers"],
)

# valgrind cannot run a sanitized program.
tracing_suite(
    name = "instructions_test",
    srcs = ["instructions_test.cc"],
    programs = [":repeat"],
    tags = ["no_sanitizers"],
)
