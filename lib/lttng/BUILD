filegroup(
    name = "headers",
    srcs = glob(["include/**/*.h"]),
    visibility = ["//:__pkg__"],
)
