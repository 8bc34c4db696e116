load("//third_party:defs.bzl", "CXX_OPTS")

# All are manual, so that the tests do not need LTTng. Run them with ./dev bench.

cc_binary(
    name = "bench",
    srcs = [
        "bursts.h",
        "figure.cc",
        "figure.h",
        "function_rows.cc",
        "function_rows.h",
        "lttng_rows.cc",
        "lttng_rows.h",
        "main.cc",
        "malloc_rows.cc",
        "malloc_rows.h",
        "noise.cc",
        "noise.h",
        "patch_rows.cc",
        "patch_rows.h",
        "process.cc",
        "process.h",
        "profile_rows.cc",
        "profile_rows.h",
        "redis_rows.cc",
        "redis_rows.h",
        "redis_server.cc",
        "redis_server.h",
        "request_mix.h",
        "rows.cc",
        "rows.h",
        "shape_rows.cc",
        "shape_rows.h",
        "tracers.cc",
        "tracers.h",
        "volume_rows.cc",
        "volume_rows.h",
    ],
    copts = CXX_OPTS + ["-O1"],
    data = [
        ":calls_empty",
        ":calls_gtest",
        ":calls_json",
        ":calls_probed",
        ":calls_stb",
        ":libbare_hooks.so",
        ":probe_compatible",
        ":probe_lttng",
        ":probe_shmtrace",
        ":probe_start_up",
        ":probe_untraced",
        "//:prefix",
    ],
    tags = ["manual"],
)

# The start-up figures compare these three, so none may load a library that it does not use.
PROBE_OPTS = CXX_OPTS + ["-fno-exceptions"]

PROBE_LINKOPTS = [
    "-Wl,--as-needed",
    "-pthread",
]

cc_library(
    name = "probe",
    hdrs = [
        "probe.h",
        "probe_threads.h",
        "probe_timing.h",
        "request_mix.h",
    ],
    tags = ["manual"],
    deps = ["//test/support:undisturbed"],
)

cc_binary(
    name = "probe_lttng",
    srcs = [
        "lttng_provider.cc",
        "lttng_provider.h",
        "probe_lttng.cc",
    ],
    copts = PROBE_OPTS,
    linkopts = PROBE_LINKOPTS + [
        "-llttng-ust",
        "-llttng-ust-common",
    ],
    tags = ["manual"],
    deps = [":probe"],
)

cc_binary(
    name = "probe_compatible",
    srcs = [
        "lttng_provider.cc",
        "lttng_provider.h",
        "probe_lttng.cc",
    ],
    copts = PROBE_OPTS,
    linkopts = PROBE_LINKOPTS,
    tags = ["manual"],
    deps = [
        ":probe",
        "//lib/lttng",
    ],
)

[cc_binary(
    name = name,
    srcs = ["probe_shmtrace.cc"],
    additional_linker_inputs = ["//lib:libshmtrace.so.1"],
    copts = PROBE_OPTS + defines,
    # By its path: as a dependency, it would bring Bazel's RUNPATH, which users' programs do not search.
    linkopts = PROBE_LINKOPTS + ["$(location //lib:libshmtrace.so.1)"],
    tags = ["manual"],
    deps = [
        ":probe",
        "//lib:api",
    ],
) for name, defines in [
    ("probe_shmtrace", []),
    ("probe_start_up", ["-DBENCH_FEW_MARKERS"]),
]]

cc_binary(
    name = "probe_untraced",
    srcs = ["probe_untraced.cc"],
    copts = PROBE_OPTS,
    linkopts = PROBE_LINKOPTS,
    tags = ["manual"],
    deps = [":probe"],
)

cc_binary(
    name = "libbare_hooks.so",
    srcs = ["bare_hooks.cc"],
    copts = PROBE_OPTS + ["-fomit-frame-pointer"],
    linkopts = PROBE_LINKOPTS,
    linkshared = True,
    tags = ["manual"],
    deps = ["//shm"],
)

cc_library(
    name = "call_clock",
    srcs = ["call_clock.c"],
    tags = ["manual"],
    alwayslink = True,
)

[cc_binary(
    name = name,
    srcs = [name + ".c"],
    copts = ["-finstrument-functions"],
    linkopts = PROBE_LINKOPTS + ["-lm"],
    tags = ["manual"],
    deps = [":call_clock"],
) for name in [
    "calls_empty",
    "calls_stb",
]]

cc_binary(
    name = "calls_json",
    srcs = ["calls_json.cc"],
    copts = CXX_OPTS,
    tags = ["manual"],
    deps = [":call_clock"],
)

cc_binary(
    name = "calls_probed",
    srcs = ["calls_probed.c"],
    copts = ["-D_GNU_SOURCE"],
    tags = ["manual"],
)

# Bazel's own rules refuse sources and include paths outside the workspace.
genrule(
    name = "build_calls_gtest",
    srcs = [
        "call_clock.c",
        "calls_gtest.cc",
    ],
    outs = ["calls_gtest"],
    cmd = "G=/usr/src/googletest/googletest && gcc -O2 -c $(location call_clock.c) -o $@.o && " +
          "g++ -std=c++17 -O2 -finstrument-functions -I$$G $$G/src/gtest-all.cc $(location calls_gtest.cc) $@.o -o $@",
    tags = ["manual"],
)
