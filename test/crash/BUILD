load("//test/support:defs.bzl", "traced_program", "tracing_suite")
load("//third_party:combine.bzl", "tool_library")
load("//third_party:defs.bzl", "RUNTIME_ALONE", "TEST_OPTS")

package(
    default_testonly = True,
    default_visibility = ["//test:__subpackages__"],
)

traced_program(name = "actor")

traced_program(
    name = "instrumented_actor",
    srcs = ["actor.c"],
    copts = ["-finstrument-functions"],
)

cc_library(
    name = "crash_fixture",
    srcs = ["crash_fixture.cc"],
    hdrs = ["crash_fixture.h"],
    copts = TEST_OPTS,
    deps = ["//test/support"],
)

tracing_suite(
    name = "crash_test",
    srcs = [
        "collector_test.cc",
        "faults_test.cc",
        "recorder_test.cc",
    ],
    programs = [
        ":actor",
        ":instrumented_actor",
    ],
    deps = [
        ":crash_fixture",
        "//shm",
    ],
)

# Sanitizers make its 11,000 forks slow, refuse its preload, and would need the kill points built once more.
tracing_suite(
    name = "kill_test",
    srcs = [
        "kill_test.cc",
        "limits_test.cc",
    ],
    data = ["BUILD"],
    programs = [
        ":actor",
        ":killable_actor",
        ":killable_collector",
        ":killable_shmtrace",
        ":step_calendar.so",
    ],
    tags = ["no_sanitizers"],
    deps = [
        ":crash_fixture",
        "//shm",
    ],
)

cc_binary(
    name = "step_calendar.so",
    srcs = ["step_calendar.c"],
    linkshared = True,
)

# Variants with kill points.

KILL_OPTS = TEST_OPTS + ["-DSHMTRACE_KILL_POINTS"]

tool_library(
    name = "killable_runtime",
    srcs = ["//lib:sources"],
    alone = RUNTIME_ALONE,
    copts = KILL_OPTS,
    linkstatic = True,
    deps = ["//lib:api"],
    alwayslink = True,
)

traced_program(
    name = "killable_actor",
    srcs = ["actor.c"],
    runtime = ":killable_runtime",
)

# The linker takes these objects first, and then has no use for the libraries' copies.
cc_library(
    name = "kill_points",
    srcs = [
        "//collector:kill_point_srcs",
        "//trace/ctf:kill_point_srcs",
        "//shm:kill_point_srcs",
        "//shm/view:kill_point_srcs",
    ],
    copts = KILL_OPTS,
    linkstatic = True,
    deps = ["//collector"],
    alwayslink = True,
)

cc_binary(
    name = "killable_collector",
    deps = [
        ":kill_points",
        "//collector:main",
    ],
)

cc_binary(
    name = "killable_shmtrace",
    deps = [
        ":kill_points",
        "//ctl:main",
    ],
)
