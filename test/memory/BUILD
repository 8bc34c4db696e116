load("//test/support:defs.bzl", "traced_program", "tracing_suite")

package(default_testonly = True)

[traced_program(
    name = name,
    deps = [
        "//test/process:program",
        "//test/support:undisturbed",
    ],
) for name in [
    "loop",
    "pools",
]]

# Without the C++ library, which would take half of the limit on locked memory.
LEAN = ["-Wl,--as-needed"]

[traced_program(
    name = name,
    srcs = [
        "emitter.c",
        "locker.c",
    ],
    linkopts = LEAN,
    runtime = runtime,
    deps = ["//test/process:program"],
) for name, runtime in [
    ("locker", "//lib:shmtrace"),
    ("static_locker", "//lib:shmtrace_static"),
]]

traced_program(
    name = "emitter.so",
    srcs = ["emitter.c"],
    linkopts = LEAN,
    linkshared = True,
    deps = ["//test/process:program"],
)

cc_binary(
    name = "plain_locker",
    srcs = ["locker.c"],
    copts = [
        "-std=c11",
        "-D_GNU_SOURCE",
    ],
    linkopts = LEAN,
    deps = ["//test/process:program"],
)

# A sanitizer has terabytes of mappings, takes page faults of its own, and ignores mlockall.
tracing_suite(
    name = "memory_test",
    srcs = [
        "locked_test.cc",
        "pool_test.cc",
        "realtime_test.cc",
        "stall_test.cc",
    ],
    programs = [
        ":emitter.so",
        ":locker",
        ":loop",
        ":plain_locker",
        ":pools",
        ":static_locker",
    ],
    tags = ["no_sanitizers"],
    deps = ["//shm"],
)
