# Stand-ins for LTTng-UST 2.13's libraries, for programs that are already linked with those.

load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//lib:defs.bzl", "version_script")
load("//third_party:defs.bzl", "RUNTIME_OPTS")

# All the code is in the one library that every instrumented module opens. The others only bring it in, so a process
# never has some of LTTng's libraries and some of ours.
MAIN = "liblttng-ust-tracepoint.so.1"

OTHERS = ["liblttng-ust%s.so.1" % suffix for suffix in ["", "-common", "-dl", "-fd", "-fork"]]

LINK_NAMES = ["liblttng-ust.so", "liblttng-ust-common.so"]

version_script(name = "exports")

# Other libraries are named by their paths: as dependencies, they would bring Bazel's RUNPATH with them.
cc_binary(
    name = MAIN,
    srcs = glob(["*.cc", "*.h"]),
    additional_linker_inputs = ["exports.lds", "//lib:libshmtrace.so.1"],
    copts = RUNTIME_OPTS + ["-fno-sanitize=all"],
    linkopts = [
        "$(location //lib:libshmtrace.so.1)",
        "-Wl,-soname," + MAIN,
        "-Wl,--version-script=$(location exports.lds)",
        "-Wl,-rpath,$$ORIGIN/..",
        "-Wl,-z,defs,-z,nodelete,-z,now",
        "-Wl,--as-needed",
        "-fno-sanitize=all",
    ],
    linkshared = True,
    deps = ["//lib:api", "//lib/lttng:signature", "//shm"],
)

[cc_binary(
    name = name,
    additional_linker_inputs = [MAIN],
    linkopts = [
        "-Wl,--no-as-needed",
        "$(location %s)" % MAIN,
        "-Wl,--as-needed",
        "-Wl,-soname," + name,
        "-Wl,-rpath,$$ORIGIN",
        "-fno-sanitize=all",
    ],
    linkshared = True,
) for name in OTHERS]

genrule(
    name = "link_scripts",
    srcs = ["link.txt"],
    outs = LINK_NAMES,
    cmd = "tee $(OUTS) <$< >/dev/null",
)

filegroup(
    name = "libraries",
    srcs = [MAIN] + OTHERS + LINK_NAMES,
    visibility = ["//:__pkg__"],
)
