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
        "//lib/attach:libshmtrace-attach.so",
        "//lib/locks:libshmtrace-locks.so",
        "//lib/malloc:libshmtrace-malloc.so",
        "//lib/patch:libshmtrace-patch.so",
    ],
    lttng_headers = [
        "//lib:headers",
        "//lib/lttng:headers",
    ],
    manual = [
        "LICENSE",
        "README.md",
    ] + glob([
        "docs/*.md",
        "docs/images/*",
    ]),
    others = {
        "//docs/examples:server.c": "share/doc/shmtrace/docs/examples",
        "//lib/lttng/stand_in:libraries": "lib/shmtrace-lttng",
        "//packaging:before-libasan.txt": "lib/shmtrace/before-libasan.so",
        "//packaging:cmake": "lib/cmake/shmtrace",
        "//packaging:installed.BUILD": "share/shmtrace",
        "//packaging:lttng/lttng-ust.pc": "lib/shmtrace-lttng/pkgconfig",
        "//packaging:man/shmtrace.3": "share/man/man3",
        "//packaging:pkgconfig": "lib/pkgconfig",
        "//packaging:shmtrace-collector@.service": "lib/systemd/system",
        "//packaging:shmtrace-sessions@.service": "lib/systemd/system",
    },
    programs = [
        "//collector:shmtrace-collector",
        "//ctl:shmtrace",
    ],
    visibility = ["//test:__subpackages__"],
)

# For other workspaces, as @shmtrace//:NAME.
[alias(
    name = name,
    actual = actual,
    visibility = ["//visibility:public"],
) for name, actual in [
    ("control", "//ctl/control:shmtrace_control"),
    ("lttng", "//lib/lttng"),
    ("shmtrace", "//lib:shmtrace"),
    ("static", "//lib:shmtrace_static"),
]]

exports_files(
    ["dev"],
    visibility = ["//test/docs:__pkg__"],
)
