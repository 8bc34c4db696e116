filegroup(
    name = "libraries",
    visibility = ["//:__pkg__"],
)
