#!/usr/bin/env bash
# Usage: read_inputs.sh PREFIX ARCHIVE OUTPUT [GROUP]...
#
# Runs each reading command of the shmtrace at PREFIX on the files in ARCHIVE. OUTPUT/GROUP gets two files for each
# command, named after it: its standard output, in *.json if that is JSON, and its messages and status in *.err.
set -euo pipefail

PATH=$(realpath "$1")/bin:$PATH
export TZ=UTC LC_ALL=C
output=$(realpath -m "$3")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tar -x --no-same-owner -f "$2" -C "$work"
cd "$work"
export SHMTRACE_DIR=$work/shm
unset SHMTRACE_DEBUG_PATH
shift 3

# keep ARGUMENT...: runs shmtrace. $label tells apart commands that have the same arguments.
keep() {
  local name="${label-}$*" ending=out status=0
  name=$output/$group/${name//[^a-zA-Z0-9.-]/_}
  [[ " $* " != *' --json '* && " $* " != *' chrome '* ]] || ending=json
  shmtrace "$@" >"$name.$ending" 2>"$name.err" || status=$?
  echo "status $status" >>"$name.err"
  # A segment does not name its machine, so its events get the reader's.
  [[ $ending != json ]] || sed -i "s/\"host\":\"$HOSTNAME\"/\"host\":\"fixture\"/" "$name.json"
}

both() {
  keep "$@"
  keep "$@" --json
}

export_all() {
  local format
  for format in perfetto chrome flamegraph folded csv; do keep export --format "$format" -o - "$@"; done
  keep export -o flames.html "$@"
  keep export --format lttng -o lttng "$@"
  [[ ! -f flames.html ]] || mv flames.html "$output/$group/flames.html"
  find lttng -type f | sort | xargs tail -v -c +1 >"$output/$group/lttng-files"
  rm -r lttng
}

read_trace() {
  both print "$@"
  both report "$@"
  export_all "$@"
}

read_resources() {
  local kind
  for kind in --malloc --locks --sched; do both report "$kind" "$1"; done
  for kind in --malloc --locks; do
    keep export "$kind" --format folded -o - "$1"
    keep export "$kind" --format flamegraph -o - "$1"
  done
}

# The summary is left out: it has the size of a trace that the reader writes in its own way.
recover() {
  shmtrace recover --force -o recovered "$@" 2>summary || cat summary >&2
  label="${label-}recover $* " both print recovered
}

group_markers() { read_trace markers; }
group_functions() { read_trace functions; }
group_styles() { read_trace styles; }
group_lossy() { read_trace lossy; }

group_resources() {
  read_trace resources
  read_resources resources
}

group_snapshot() {
  read_trace snapshot
  read_resources snapshot
}

group_chunks() {
  read_trace chunks
  both print chunks/chunk-000002
  both report chunks/chunk-000001 chunks/chunk-000003
}

group_selections() {
  local order
  for order in self calls p50 p99 max name; do keep report --sort "$order" --top 4 functions; done
  both report --diff markers functions
  both report markers functions chunks
  keep print markers functions chunks
  keep print -e 'sample:q*' --filter 'status == 500' markers
  keep print --min-duration 200us functions
  keep print --from 100ms --to -100ms chunks
  keep report --from 100ms --to -100ms chunks
  keep print --follow chunks
}

group_segments() {
  local segment
  both inspect saved
  for segment in saved/*; do both inspect "$segment"; done
  both inspect full-size --last 5
  both inspect full-size -s second
  recover full-size
  recover full-size -s second
  recover saved
  label='recover saved ' both report --malloc recovered
  label='recover saved ' both report --locks recovered
  SHMTRACE_DEBUG_PATH=debug label='named ' recover saved
  printf torn >>lossy/merged-00
  keep recover --mend -o lossy
  keep print lossy
}

(($#)) || set -- markers functions styles lossy resources snapshot chunks selections segments
for group; do
  mkdir -p "$output/$group"
  "group_$group"
done
