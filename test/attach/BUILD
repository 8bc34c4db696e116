load("//test/support:defs.bzl", "tracing_suite")
load("//third_party:combine.bzl", "tool_library")
load("//third_party:defs.bzl", "TEST_OPTS")

package(default_testonly = True)

# As distributions build. A sanitizer's allocator would leave a thread few safe points.
PLAIN_OPTS = [
    "-O2",
    "-fomit-frame-pointer",
    "-fno-builtin",
    "-D_GNU_SOURCE",
]

PUPPETS = {
    "puppet": ([], ["-Wl,-z,lazy"]),
    "puppet_bound_now": (["-fno-plt"], ["-Wl,-z,now"]),
    "puppet_instrumented": (["-finstrument-functions"], []),
    "puppet_not_pie": (["-fno-pic"], ["-no-pie"]),
}

[cc_binary(
    name = name,
    srcs = ["puppet.c"],
    copts = PLAIN_OPTS + copts,
    linkopts = ["-Wl,--as-needed"] + linkopts,
    tags = ["no_sanitizers"],
) for name, (copts, linkopts) in PUPPETS.items()]

cc_binary(
    name = "busy",
    srcs = ["busy.c"],
    copts = PLAIN_OPTS,
    linkopts = ["-Wl,--as-needed,-z,now"],
    tags = ["no_sanitizers"],
)

cc_binary(
    name = "plugin.so",
    srcs = ["plugin.c"],
    copts = PLAIN_OPTS,
    linkopts = ["-Wl,--as-needed,-z,lazy"],
    linkshared = True,
    tags = ["no_sanitizers"],
)

# The linker takes this object first, and then has no use for the library's copy.
tool_library(
    name = "kill_points",
    srcs = ["//ctl/attach:kill_point_srcs"],
    copts = TEST_OPTS + ["-DSHMTRACE_KILL_POINTS"],
    linkstatic = True,
    tags = ["no_sanitizers"],
    deps = ["//ctl/attach"],
    alwayslink = True,
)

cc_binary(
    name = "killable_shmtrace",
    tags = ["no_sanitizers"],
    deps = [
        ":kill_points",
        "//ctl:main",
    ],
)

# A sanitized runtime cannot be loaded into other people's programs.
tracing_suite(
    name = "attach_test",
    srcs = [
        "attach_fixture.h",
        "kill_fixture.h",
        "kill_test.cc",
        "patch_test.cc",
        "redirect_test.cc",
        "safety_test.cc",
    ],
    data = [
        "puppet.c",
        "//ctl/attach:kill_point_srcs",
    ],
    programs = PUPPETS.keys() + [
        ":busy",
        ":killable_shmtrace",
        ":plugin.so",
    ],
    tags = ["no_sanitizers"],
    deps = ["//ctl/attach"],
)

cc_binary(
    name = "flips",
    srcs = [
        "flips.cc",
        "//lib/attach:code_edits",
    ],
    copts = PLAIN_OPTS + ["-std=c++20"],
    linkopts = ["-pthread"],
    tags = ["manual"],
    deps = ["//shm"],
)

# The step `attach` of ./dev release-test.
tracing_suite(
    name = "release_test",
    size = "enormous",
    srcs = [
        "attach_fixture.h",
        "kill_fixture.h",
        "release_test.cc",
    ],
    data = ["//ctl/attach:kill_point_srcs"],
    programs = [
        ":busy",
        ":flips",
        ":killable_shmtrace",
        ":plugin.so",
    ],
    tags = ["manual"],
    deps = ["//base:text"],
)
