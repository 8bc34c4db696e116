"""libFuzzer targets. The workspace's compiler may be gcc, so a genrule calls clang."""

def fuzz_test(name, srcs, seeds = [], runs = 50000, max_len = 4096, copts = [], linkopts = [], tags = []):
    """Builds the fuzzer NAME, and a test NAME_test that runs it briefly, or for $FUZZ_SECONDS.

    Args:
      name: the fuzzer, which can also be run by hand for as long as one likes.
      srcs: every source and header that it needs; those ending in .cc are compiled. They make one unit,
        which reads the system's headers once, so their private names must differ.
      seeds: files for the first corpus.
      runs: how many inputs the test tries.
      max_len: the longest input, in bytes.
      copts: more options for clang.
      linkopts: libraries.
      tags: more tags, for the fuzzer and its test.
    """
    options = [
        "-std=c++20 -O0 -gline-tables-only -I. -Wall -Wextra -Werror",
        "-fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all",
    ] + copts
    native.genrule(
        name = name + "_build",
        testonly = True,
        srcs = srcs + ["//test/fuzz:require.h"],
        outs = [name],
        cmd = "printf '#include \"%%s\"\\n' $(SRCS) | grep '[.]cc\"' | clang++ %s -x c++ - %s -o $@" %
              (" ".join(options), " ".join(linkopts)),
        executable = True,
        tags = ["no_sanitizers"] + tags,
    )
    native.sh_test(
        name = name + "_test",
        size = "medium",
        srcs = ["//test/fuzz:run_fuzzer.sh"],
        args = ["$(rootpath %s)" % name, str(runs), str(max_len)] + ["$(rootpaths %s)" % seed for seed in seeds],
        data = [name] + seeds,
        tags = ["no_sanitizers"] + tags,
    )
