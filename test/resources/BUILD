load("//test/support:defs.bzl", "traced_program", "tracing_suite")

package(default_testonly = True)

# As distributions build: optimised, and with no frame pointers.
PLAIN_OPTS = [
    "-O2",
    "-g",
    "-fomit-frame-pointer",
    "-D_GNU_SOURCE",
]

cc_binary(
    name = "leaks",
    srcs = ["leaks.cc"],
    copts = PLAIN_OPTS + ["-std=c++17"],
    linkopts = ["-pthread"],
)

traced_program(
    name = "requests",
    copts = PLAIN_OPTS,
)

traced_program(
    name = "threads",
    copts = PLAIN_OPTS,
)

[cc_binary(
    name = name,
    srcs = [name + ".c"],
    copts = PLAIN_OPTS,
    linkopts = [
        "-pthread",
        "-Wl,--as-needed",
    ],
    tags = ["no_sanitizers"],
) for name in [
    "awkward",
    "fibers",
]]

[cc_binary(
    name = source.partition(".")[0] + ".so",
    srcs = [source],
    copts = PLAIN_OPTS,
    linkopts = ["-Wl,--as-needed"],
    linkshared = True,
    tags = ["no_sanitizers"],
) for source in [
    "greedy_dlsym.c",
    "plugin.cc",
]]

tracing_suite(
    name = "reports_test",
    srcs = [
        "reports_test.cc",
        "resource_fixture.h",
    ],
    # A sanitized preload cannot stand before AddressSanitizer's own malloc, or in a program without it.
    args = select({
        "//third_party:address_sanitizer": ["--gtest_filter=-Malloc.*:Preloaded.*:Sched.*WithNoMarkers"],
        "//conditions:default": [],
    }),
    data = ["leaks.cc"],
    programs = [
        ":leaks",
        ":threads",
    ],
)

# A sanitized runtime cannot be preloaded in other people's programs.
tracing_suite(
    name = "programs_test",
    srcs = [
        "programs_test.cc",
        "requests_test.cc",
        "resource_fixture.h",
    ],
    data = ["leaks.cc"],
    programs = [
        ":awkward",
        ":fibers",
        ":greedy_dlsym.so",
        ":leaks",
        ":plugin.so",
        ":requests",
        ":threads",
    ],
    tags = ["no_sanitizers"],
)
