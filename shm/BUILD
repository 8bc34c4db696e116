load("@rules_cc//cc:defs.bzl", "cc_library")
load("//third_party:defs.bzl", "RUNTIME_OPTS")

package(default_visibility = ["//visibility:public"])

# The headers that the trace format shares.
cc_library(
    name = "field",
    hdrs = [
        "bytes.h",
        "event_names.h",
        "field.h",
        "text.h",
    ],
)

cc_library(
    name = "kill_point",
    hdrs = ["kill_point.h"],
)

cc_library(
    name = "attach_request",
    hdrs = ["attach/request.h"],
)

# The layout and the protocols. Programs run this too, so it needs libc alone.
cc_library(
    name = "shm",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = RUNTIME_OPTS,
    linkstatic = True,
    deps = ["//shm/filter"],
)

filegroup(
    name = "sources",
    srcs = glob([
        "*.cc",
        "*.h",
    ]) + [
        "//shm/filter:sources",
        "//shm/unwind:sources",
    ],
)

filegroup(
    name = "kill_point_srcs",
    srcs = ["rules.cc"],
)
