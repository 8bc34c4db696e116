load(":defs.bzl", "fuzz_test")

# What the sources of trace/symbols need.
SYMBOL_LINKOPTS = [
    "-ldw",
    "-lelf",
    "-lfmt",
    "-liberty",
    "-llzma",
    "-lz",
    "-lzstd",
]

fuzz_test(
    name = "filter_fuzzer",
    srcs = [
        "filter_fuzzer.cc",
        "//shm:field.h",
        "//shm/filter:sources",
    ],
    runs = 14000,
    seeds = glob(["filter_seeds/*"]),
)

fuzz_test(
    name = "segment_fuzzer",
    srcs = [
        "segment_fuzzer.cc",
        "//base:quiet_thread_sources",
        "//collector/drain:sources",
        "//trace/symbols:sources",
        "//trace/ctf:sources",
        "//ctl:forensics/last_events.cc",
        "//ctl:forensics/last_events.h",
        "//shm:sources",
        "//shm/view:sources",
        "//test/fixtures:v1_segment",
    ],
    copts = [
        "-I$(BINDIR)",
        "-fno-sanitize-coverage=trace-cmp,stack-depth",  # Slow, and no guide to a list of edits.
    ],
    linkopts = SYMBOL_LINKOPTS,
    max_len = 128,
    runs = 250,
)

fuzz_test(
    name = "reader_fuzzer",
    srcs = [
        "reader_fuzzer.cc",
        "//base:printing_sources",
        "//ctl/print:sources",
        "//trace/model:sources",
        "//shm:bytes.h",
        "//shm:event_names.h",
        "//shm:field.h",
        "//shm:text.h",
        "//test/fixtures:v1_traces",
    ] + ["//trace/ctf:" + name for name in [
        "checkpoint.cc",
        "checkpoint.h",
        "chunk_holes.cc",
        "chunk_holes.h",
        "event.cc",
        "event.h",
        "event_copy.h",
        "event_ranges.cc",
        "event_ranges.h",
        "file.cc",
        "file.h",
        "format.h",
        "joined_snapshots.cc",
        "joined_snapshots.h",
        "lane_reader.cc",
        "lane_reader.h",
        "layout.cc",
        "layout.h",
        "metadata.cc",
        "metadata.h",
        "namer.h",
        "payload.cc",
        "payload.h",
        "record.h",
        "role.cc",
        "role.h",
        "shortcut.h",
        "stream_sizes.cc",
        "stream_sizes.h",
        "trace_options.h",
        "trace_parts.cc",
        "trace_parts.h",
        "trace_reader.cc",
        "trace_reader.h",
    ]],
    copts = ["-fno-sanitize-coverage=trace-cmp,stack-depth"],
    linkopts = ["-lfmt"],
    max_len = 64,
    runs = 200,
)

fuzz_test(
    name = "options_fuzzer",
    srcs = [
        "options_fuzzer.cc",
        "//base:wording_sources",
        "//collector/patch:probe_spec_sources",
        "//ctl/report:gate_rule_sources",
        "//shm:sources",
        "//trace/model:histogram.h",
    ],
    copts = ["-I$(BINDIR)"],
    linkopts = ["-lfmt"],
    max_len = 200,
    seeds = glob(["option_seeds/*"]),
    tags = [
        "manual",
        "release",
    ],
)

genrule(
    name = "build_elf_seed",
    srcs = ["elf_seed.c"],
    outs = ["elf_seed"],
    cmd = "gcc -O2 -g -Wl,--build-id,-z,noseparate-code $< -o $@",
    tags = ["manual"],
)

fuzz_test(
    name = "elf_fuzzer",
    srcs = [
        "elf_fuzzer.cc",
        ":elf_seed",
        "//base:wording_sources",
        "//collector/patch:planning_sources",
        "//shm:sources",
        "//shm/view:sources",
        "//trace/ctf:sources",
        "//trace/symbols:sources",
    ],
    copts = [
        "-I$(BINDIR)",
        "-Wa,-I$(BINDIR)",
        "-fno-sanitize-coverage=trace-cmp,stack-depth",
    ],
    linkopts = SYMBOL_LINKOPTS + ["-lZydis"],
    max_len = 128,
    runs = 3000,
    tags = [
        "manual",
        "release",
    ],
)
