load("//test/support:defs.bzl", "tracing_suite")

RUNTIME = "//test/markers:aarch64_runtime"

# Static, so that qemu needs no sysroot.
OPTIONS = " -I. -Ilib/include -Wall -Wextra -Werror -O1 -static -pthread -o $@ $(location %s) " % RUNTIME

# The tools' side of the ring, with what it needs to link.
RING_READER = "-DFMT_HEADER_ONLY shm/view/mapping.cc shm/view/ring_reader.cc shm/view/segment_view.cc"

[
    genrule(
        name = name + "_build",
        testonly = True,
        srcs = [
            source,
            RUNTIME,
            "//lib:headers",
            "//shm:sources",
            "//shm/view:sources",
        ],
        outs = [name],
        cmd = compiler + OPTIONS + "$(location %s)" % source,
        executable = True,
        tags = ["no_sanitizers"],
    )
    for name, source, compiler in [
        ("emit_lines", "//test/ring:emit_lines.c", "aarch64-linux-gnu-gcc -std=c11 -D_GNU_SOURCE"),
        ("scenarios", "//test/ring:scenarios.c", "aarch64-linux-gnu-gcc -std=c11 -D_GNU_SOURCE"),
        ("stress", "//test/ring:stress.cc", "aarch64-linux-gnu-g++ -std=c++20 " + RING_READER),
    ]
]

# The emulated programs have no sanitizer, and test/ring runs the tools under one.
tracing_suite(
    name = "aarch64_test",
    srcs = ["aarch64_test.cc"],
    programs = [
        ":emit_lines",
        ":scenarios",
        ":stress",
    ],
    tags = ["no_sanitizers"],
    deps = ["//test/ring:ring_checks"],
)
