load("//lib:defs.bzl", "preload")

preload(name = "libshmtrace-locks.so")
