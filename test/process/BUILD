load("//test/support:defs.bzl", "traced_program", "tracing_suite")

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
    deps = [":program"],
) for name in [
    "confined",
    "crowd",
    "filtered",
    "handlers",
    "puppet",
    "races",
    "tree",
]]

traced_program(
    name = "plugin.so",
    srcs = ["plugin.c"],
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
