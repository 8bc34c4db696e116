exports_files(
    ["include-cycles"],
    visibility = ["//test:__subpackages__"],
)
