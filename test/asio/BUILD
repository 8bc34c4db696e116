load("//test/support:defs.bzl", "traced_program", "tracing_suite")

# Boost.Asio takes long to compile, so these are left to ./dev release-test.

traced_program(
    name = "server",
    srcs = ["server.cc"],
    copts = [
        "-O0",
        "-g1",
    ],
    tags = ["manual"],
)

tracing_suite(
    name = "asio_test",
    srcs = ["asio_test.cc"],
    programs = [":server"],
    tags = [
        "manual",
        "release",
    ],
)
