load("//lib:defs.bzl", "preload")

preload(
    name = "libshmtrace-malloc.so",
    linkopts = ["-Wl,-z,initfirst"],
)
