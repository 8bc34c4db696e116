"""Rules for the code that runs inside a traced program."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//third_party:defs.bzl", "RUNTIME_OPTS")

# The folders of libshmtrace, each of which may use only those before it.
RUNTIME_FOLDERS = ["core", "modules", "markers", "unwind", "functions", "lttng"]

# Inside malloc, a sanitizer is not ready yet, and gcc must not turn calls into one another.
PRELOAD_OPTS = RUNTIME_OPTS + [
    "-fno-sanitize=all",
    "-fno-builtin-malloc",
    "-fno-builtin-calloc",
    "-fno-builtin-realloc",
    "-fno-builtin-free",
    "-fasynchronous-unwind-tables",
]

def runtime_folder(deps, exclude = []):
    """Makes this folder's sources the library `:runtime`, and lists them as `:sources`."""
    folder = native.package_name().split("/")[-1]
    later = RUNTIME_FOLDERS[RUNTIME_FOLDERS.index(folder) + 1:]
    native.filegroup(
        name = "sources",
        srcs = native.glob(["*.cc", "*.h"], exclude = exclude),
        visibility = ["//lib:__subpackages__"],
    )
    cc_library(
        name = "runtime",
        srcs = native.glob(["*.cc"], exclude = exclude),
        hdrs = native.glob(["*.h"], exclude = exclude),
        copts = RUNTIME_OPTS,
        linkstatic = True,
        visibility = ["//lib:__pkg__"] + ["//lib/%s:__pkg__" % name for name in later],
        deps = deps,
        alwayslink = True,
    )

def version_script(name):
    """Turns a list of exported symbols, NAME.txt, into the linker's NAME.lds."""

    # No version node: calls that were bound to libc's versions must find the functions that we stand in for.
    native.genrule(
        name = name + "_version_script",
        srcs = [name + ".txt"],
        outs = [name + ".lds"],
        cmd = "{ echo '{ global:'; sed 's/$$/;/' $<; echo 'local: *; };'; } > $@",
    )

def preload(name, linkopts = [], copts = []):
    """Makes this folder's sources a preload that exports what its exports.txt lists."""
    version_script(name = "exports")
    native.exports_files(["exports.txt"], visibility = ["//test:__subpackages__"])

    # libshmtrace is named by its path: as a dependency, it would bring Bazel's RUNPATH with it.
    cc_binary(
        name = name,
        srcs = native.glob(["*.cc", "*.h"]) + ["//lib/preload:unloads.cc"],
        additional_linker_inputs = ["exports.lds", "//lib:libshmtrace.so.1"],
        copts = PRELOAD_OPTS + copts,
        linkopts = linkopts + [
            "$(location //lib:libshmtrace.so.1)",
            "-Wl,-soname," + name,
            "-Wl,--version-script=$(location exports.lds)",
            "-Wl,-rpath,$$ORIGIN",
            "-Wl,-z,defs,-z,nodelete,-z,now",
            "-Wl,--as-needed",
            "-fno-sanitize=all",
        ],
        linkshared = True,
        visibility = ["//:__pkg__"],
        deps = ["//lib/preload"],
    )
