filegroup(
    name = "pkgconfig",
    srcs = glob(["*.pc"]),
    visibility = ["//:__pkg__"],
)
