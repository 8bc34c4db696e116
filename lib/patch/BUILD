load("//lib:defs.bzl", "preload")

# Its hooks run where the program may have a value in any register, and they save only the general ones.
preload(
    name = "libshmtrace-patch.so",
    copts = [
        "-mgeneral-regs-only",
        "-fno-tree-loop-distribute-patterns",
    ],
)
