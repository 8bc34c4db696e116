load("//lib:defs.bzl", "runtime_folder")

# The hooks of -finstrument-functions.
runtime_folder(deps = [
    "//lib/core:runtime",
    "//lib/modules:runtime",
    "//lib/unwind:runtime",
])
