#!/usr/bin/env bash
# Usage: run_fuzzer.sh FUZZER RUNS MAX_LEN [SEED_FILE]...
# The run is short and repeatable, unless FUZZ_SECONDS asks for a long one from a random seed.
# An input that fails is kept among the test's outputs, under bazel-testlogs.
set -euo pipefail

fuzzer=$1 runs=$2 max_len=$3
shift 3
corpus=$TEST_TMPDIR/corpus
mkdir -p "$corpus"
if (($# > 0)); then cp -- "$@" "$corpus"; fi

# clang 14's sanitizers can crash at start-up on kernels with much address randomisation. Fixed addresses also
# make the run repeatable. Some containers forbid them.
launcher=()
if setarch -R true 2>/dev/null; then launcher=(setarch -R); fi

extent=(-seed=1 -runs="$runs" -entropic=0)
[[ -z ${FUZZ_SECONDS-} ]] || extent=(-max_total_time="$FUZZ_SECONDS")

exec "${launcher[@]}" "$fuzzer" "${extent[@]}" -max_len="$max_len" -timeout=20 -reload=0 -verbosity=0 \
  -len_control=0 -print_funcs=0 -print_final_stats=1 -artifact_prefix="$TEST_UNDECLARED_OUTPUTS_DIR/" "$corpus"
