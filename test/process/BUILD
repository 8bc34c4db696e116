load("//test/support:defs.bzl", "traced_program", "tracing_suite")
load("//third_party:combine.bzl", "tool_library")
load("//third_party:defs.bzl", "RUNTIME_ALONE", "TEST_OPTS")

package(default_testonly = True)

C_OPTS = [
    "-std=c11",
    "-D_GNU_SOURCE",
]

cc_library(
    name = "program",
    hdrs = ["program.h"],
    visibility = ["//test:__subpackages__"],
)

[traced_program(
    name = name,
    # Or they load libstdc++, which makes system calls as it starts and takes a third of `ulimit -l`.
    linkopts = ["-Wl,--as-needed"],
    deps = [":program"],
) for name in [
    "confined",
    "crowd",
    "filtered",
    "handlers",
    "puppet",
    "races",
    "signals",
    "tree",
]]

traced_program(
    name = "plugin.so",
    srcs = ["plugin.c"],
    linkopts = ["-Wl,--as-needed"],  # The C++ library's own start-up aborts when a test makes futex fail.
    linkshared = True,
)

[traced_program(
    name = name + "_static",
    srcs = [name + ".c"],
    runtime = "//lib:shmtrace_static",
    deps = [":program"],
) for name in [
    "puppet",
    "tree",
]]

traced_program(
    name = "static_plugin.so",
    srcs = ["plugin.c"],
    linkopts = ["-Wl,-Bsymbolic"],
    linkshared = True,
    runtime = "//lib:shmtrace_static",
)

cc_binary(
    name = "plain_host",
    srcs = ["plain_host.c"],
    copts = C_OPTS,
    deps = [":program"],
)

cc_binary(
    name = "plain_plugin.so",
    srcs = ["plain_plugin.c"],
    copts = C_OPTS,
    linkopts = ["-Wl,--enable-new-dtags,-rpath,$$ORIGIN/private"],
    linkshared = True,
)

tracing_suite(
    name = "process_test",
    srcs = [
        "checks.h",
        "signals_test.cc",
        "state_test.cc",
        "tree_test.cc",
    ],
    data = [
        "program.h",
        "tree.c",
    ],
    programs = [
        ":plain_host",
        ":plain_plugin.so",
        ":plugin.so",
        ":puppet",
        ":puppet_static",
        ":signals",
        ":tree",
        ":tree_static",
    ],
)

# A sanitizer needs signal handlers, address space, /proc and system calls of its own, and makes the crowds slow.
tracing_suite(
    name = "hazard_test",
    srcs = [
        "checks.h",
        "hazard_test.cc",
        "races_test.cc",
        "seccomp_test.cc",
    ],
    data = [
        "lifetime.c",
        "program.h",
        "//lib:sources",
    ],
    programs = [
        ":confined",
        ":crowd",
        ":filtered",
        ":handlers",
        ":plugin.so",
        ":puppet",
        ":races",
        ":static_plugin.so",
        ":tree",
    ],
    tags = ["no_sanitizers"],
)

cc_binary(
    name = "loader",
    srcs = ["loader.c"],
    copts = C_OPTS,
    linkopts = ["-pthread"],
    tags = ["no_sanitizers"],
    deps = [":program"],
)

# Lazy binding would add the loader's own use of the stack.
traced_program(
    name = "stack_use",
    copts = ["-finstrument-functions"],
    linkopts = ["-Wl,-z,now"],
    tags = ["no_sanitizers"],
    deps = [":program"],
)

tool_library(
    name = "watched_runtime",
    srcs = ["//lib:sources"],
    alone = RUNTIME_ALONE,
    copts = TEST_OPTS + [
        "-g1",
        "-fsanitize=thread",
        "-Wno-tsan",
    ],
    linkstatic = True,
    deps = ["//lib:api"],
    alwayslink = True,
    tags = ["no_sanitizers"],
)

traced_program(
    name = "with_watched_runtime",
    srcs = ["sanitized.c"],
    copts = [
        "-finstrument-functions",
        "-fsanitize=thread",
    ],
    linkopts = ["-fsanitize=thread"],
    runtime = ":watched_runtime",
    tags = ["no_sanitizers"],
    deps = [":program"],
)

# These need the runtime as it is shipped: they preload it, measure it, or bring a sanitizer of their own.
tracing_suite(
    name = "guest_test",
    srcs = [
        "checks.h",
        "modules_test.cc",
        "sanitizers_test.cc",
        "stack_use_test.cc",
    ],
    data = [
        "named_plugin.c",
        "program.h",
        "sanitized.c",
    ],
    programs = [
        ":loader",
        ":plain_plugin.so",
        ":stack_use",
        ":with_watched_runtime",
    ],
    tags = ["no_sanitizers"],
)
