load("//lib:defs.bzl", "runtime_folder")

# The entry points of the marker macros.
runtime_folder(deps = [
    "//lib/core:runtime",
    "//lib/modules:runtime",
])
