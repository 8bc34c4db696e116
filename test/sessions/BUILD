load("//test/support:defs.bzl", "traced_program", "tracing_suite")

traced_program(name = "puppet")

traced_program(name = "many_markers")

traced_program(
    name = "hopper",
    copts = ["-finstrument-functions"],
)

# Runs from a copy, as another user or setuid, where no library path would lead to libshmtrace.
traced_program(
    name = "puppet_static",
    srcs = ["puppet.c"],
    runtime = "//lib:shmtrace_static",
)

tracing_suite(
    name = "sessions_test",
    srcs = [
        "advice_test.cc",
        "commands_test.cc",
        "cpu_test.cc",
        "files_test.cc",
        "filters_test.cc",
        "habits_test.cc",
        "rotate_test.cc",
        "session_fixture.h",
        "sessions_test.cc",
        "status_test.cc",
    ],
    data = [
        "otlp_receiver.py",
        "//test/compat:released/inputs.tar.xz",
    ],
    programs = [
        ":hopper",
        ":puppet",
    ],
    deps = ["//ctl/control:shmtrace_control"],
)

# Thousands of processes are too slow under a sanitizer, and its runtime does not suit a setuid program, a pid
# namespace or a client built by a plain compiler.
tracing_suite(
    name = "system_test",
    srcs = [
        "session_fixture.h",
        "system_test.cc",
    ],
    data = [
        "self_control.c",
        "self_control.cc",
    ],
    programs = [
        ":many_markers",
        ":puppet",
        ":puppet_static",
    ],
    tags = ["no_sanitizers"],
)

# The test above builds these from the installed tree. This target puts them before the linters.
[cc_binary(
    name = source.replace(".", "_"),
    testonly = True,
    srcs = [source],
    copts = [standard],
    deps = [
        "//ctl/control:shmtrace_control",
        "//lib:shmtrace",
    ],
) for source, standard in [
    ("self_control.c", "-std=c11"),
    ("self_control.cc", "-std=c++17"),
]]
