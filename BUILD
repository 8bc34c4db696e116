load("//packaging:prefix.bzl", "installed_tree")

# What `./dev install` copies. A test that takes it as data finds it at prefix/.
installed_tree(
    name = "prefix",
    headers = [
        "//ctl/control:include/shmtrace/control.h",
        "//lib:headers",
        "//lib/lttng:headers",
    ],
    libraries = [
        "//ctl/control:libshmtrace-control.so.1",
        "//lib:libshmtrace.a",
        "//lib:libshmtrace.so.1",
        "//lib/preload:libraries",
    ],
    pkgconfig = ["//packaging:pkgconfig"],
    programs = [
        "//collector:shmtrace-collector",
        "//ctl:shmtrace",
    ],
    visibility = ["//test:__subpackages__"],
)
