load("//lib:defs.bzl", "runtime_folder")

# The list of loaded modules.
runtime_folder(deps = [
    "//lib/core:runtime",
])
