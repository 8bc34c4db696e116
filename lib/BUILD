load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//third_party:defs.bzl", "RUNTIME_OPTS")
load(":defs.bzl", "RUNTIME_FOLDERS", "version_script")

package(default_visibility = ["//:__pkg__", "//docs:__subpackages__", "//lib:__subpackages__", "//test:__subpackages__"])

filegroup(
    name = "headers",
    srcs = glob(["include/**/*.h"]),
)

FEATURES = ["//lib/%s:runtime" % folder for folder in RUNTIME_FOLDERS]

# Everything in libshmtrace, for the tests that build it another way.
filegroup(
    name = "sources",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["unwatched_copy.cc"],
    ) + [
        "include/shmtrace/detail/abi.h",
        "//shm:sources",
    ] + ["//lib/%s:sources" % folder for folder in RUNTIME_FOLDERS],
)

cc_library(
    name = "api",
    hdrs = [":headers"],
    includes = ["include"],
)

# Start, fork and exit, and the functions of libc that the runtime stands in front of.
cc_library(
    name = "runtime",
    srcs = glob(
        ["*.cc"],
        exclude = ["unwatched_copy.cc"],
    ),
    hdrs = glob(["*.h"]),
    copts = RUNTIME_OPTS,
    linkstatic = True,
    deps = FEATURES,
    alwayslink = True,
)

# Only for the two libraries, which keep its symbols to themselves.
cc_library(
    name = "unwatched_copy",
    srcs = ["unwatched_copy.cc"],
    copts = RUNTIME_OPTS,
    linkstatic = True,
    alwayslink = True,
)

version_script(name = "exports")

cc_binary(
    name = "libshmtrace.so.1",
    linkopts = [
        "-Wl,-soname,libshmtrace.so.1",
        "-Wl,--version-script=$(location :exports.lds)",
        "-Wl,-z,defs,-z,nodelete,-z,now",
        "-Wl,--as-needed",
        "-Wl,--sort-section=name",  # See SHMTRACE_LARGE.
    ],
    linkshared = True,
    deps = [
        ":exports.lds",
        ":runtime",
        ":unwatched_copy",
    ],
)

# One object with only the exports global, so that none of its inline functions is merged with the program's.
genrule(
    name = "archive",
    srcs = [
        "exports.txt",
        ":runtime",
        ":unwatched_copy",
        "//shm",
        "//shm/filter",
    ] + FEATURES,
    outs = ["libshmtrace.a"],
    cmd = " && ".join([
        # An optimised build may have each library twice, with and without PIC.
        'first() { echo "$$1"; }',
        "ld -r --force-group-allocation -o $(@D)/shmtrace.o --whole-archive" +
        "".join([" $$(first $(locations %s))" % part for part in [":runtime", ":unwatched_copy"] + FEATURES]) +
        " --no-whole-archive $(locations //shm) $(locations //shm/filter)",
        "objcopy --wildcard --weaken-symbol='_Z*' $(@D)/shmtrace.o",  # A unique symbol cannot be made local.
        "objcopy --keep-global-symbols=$(location exports.txt) $(@D)/shmtrace.o",
        "rm -f $@",
        "ar rcsD $@ $(@D)/shmtrace.o",
    ]),
)

cc_library(
    name = "shmtrace",
    srcs = [":libshmtrace.so.1"],
    deps = [":api"],
)

cc_library(
    name = "shmtrace_static",
    srcs = [":libshmtrace.a"],
    linkopts = ["-Wl,--export-dynamic-symbol=__gmon_start__"],
    deps = [":api"],
)
