load("//test/support:defs.bzl", "tracing_suite")

# The suite compiles the programs itself, against the installed tree and against Debian's LTTng-UST. They
# have no sanitizer, so they cannot load a runtime that has one.
tracing_suite(
    name = "lttng_test",
    srcs = [
        "build_files_test.cc",
        "lttng_fixture.h",
        "lttng_test.cc",
        "prebuilt_test.cc",
    ],
    data = glob(["programs/*"]) + ["//packaging:scripts"],
    tags = ["no_sanitizers"],
    deps = ["//ctl/control:shmtrace_control"],
)
