load("//test/support:defs.bzl", "library_suite", "tracing_suite")

package(default_testonly = True)

exports_files(
    ["released/inputs.tar.xz"],
    visibility = [
        "//test/reading:__pkg__",
        "//test/sessions:__pkg__",
    ],
)

TOUR = [
    "plugin.c",
    "tour.c",
]

cc_library(
    name = "tour",
    hdrs = ["tour.h"],
)

tracing_suite(
    name = "outputs_test",
    srcs = ["outputs_test.cc"],
    data = [
        "read_inputs.sh",
        "released/inputs.tar.xz",
        "released/outputs.tar.xz",
    ],
)

library_suite(
    name = "layout_test",
    srcs = ["layout_test.cc"],
    tags = ["no_sanitizers"],
    deps = ["//shm"],
)

# A sanitizer brings system calls and symbols of its own, and does not run under valgrind.
tracing_suite(
    name = "runtime_test",
    srcs = [
        "interface_test.cc",
        "runtime_test.cc",
    ],
    data = TOUR + [
        "list_interface.sh",
        "released/inputs.tar.xz",
        "released/interface.txt",
        "released/system_calls.txt",
    ],
    tags = ["no_sanitizers"],
    deps = [":tour"],
)

# ./dev release-test compat
tracing_suite(
    name = "old_programs_test",
    srcs = ["old_programs_test.cc"],
    data = TOUR,
    tags = [
        "manual",
        "no_sanitizers",
    ],
    deps = [":tour"],
)
