# What the tools promise under limits and faults: bounded memory, and no loss in silence.

load("//test/support:defs.bzl", "traced_program", "tracing_suite")

traced_program(
    name = "stacks",
    copts = ["-O0"],
)

traced_program(
    name = "stepper",
    copts = ["-finstrument-functions"],
)

traced_program(name = "bulk")

cc_binary(
    name = "slow_symbols.so",
    srcs = ["slow_symbols.c"],
    linkshared = True,
)

# A sanitizer needs more address space than these tests allow, and refuses their preload.
tracing_suite(
    name = "tools_test",
    srcs = [
        "memory_test.cc",
        "silent_loss_test.cc",
    ],
    programs = [
        ":bulk",
        ":slow_symbols.so",
        ":stacks",
        ":stepper",
        "//test/crash:actor",
    ],
    tags = ["no_sanitizers"],
    deps = [
        "//shm",
        "//test/crash:crash_fixture",
    ],
)
