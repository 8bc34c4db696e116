exports_files(
    glob(["*.pc"]),
    visibility = ["//:__pkg__"],
)
