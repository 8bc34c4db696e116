load("//test/support:defs.bzl", "traced_program", "tracing_suite")

traced_program(name = "names")

# It links programs with the installed libraries as users do, without a sanitizer's options.
tracing_suite(
    name = "packaging_test",
    srcs = [
        "commands_test.cc",
        "packages_test.cc",
    ],
    data = glob([
        "*.sh",
        "*.txt",
        "consumer/*",
    ]) + [
        "//lib:exports.txt",
        "//lib/attach:exports.txt",
        "//lib/locks:exports.txt",
        "//lib/malloc:exports.txt",
        "//lib/patch:exports.txt",
        "//packaging:scripts",
        "//third_party:offline.bzl",
    ],
    programs = [":names"],
    tags = ["no_sanitizers"],
)
