package(default_visibility = ["//:__pkg__"])

exports_files([
    "before-libasan.txt",
    "completion.bash",
    "installed.BUILD",
    "lttng/lttng-ust.pc",
    "man/commands.awk",
    "man/common.roff",
    "man/shmtrace.3",
    "shmtrace-collector@.service",
    "shmtrace-sessions@.service",
])

filegroup(
    name = "pkgconfig",
    srcs = glob(["*.pc"]),
)

filegroup(
    name = "cmake",
    srcs = glob(["cmake/*"]),
)

filegroup(
    name = "scripts",
    srcs = glob(["*.sh"]),
    visibility = ["//test:__subpackages__"],
)
