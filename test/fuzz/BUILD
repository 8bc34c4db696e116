load(":defs.bzl", "fuzz_test")

exports_files(["run_fuzzer.sh"])

fuzz_test(
    name = "filter_fuzzer",
    srcs = [
        "filter_fuzzer.cc",
        "//shm:field.h",
        "//shm/filter:sources",
    ],
    runs = 30000,
    seeds = glob(["filter_seeds/*"]),
)
