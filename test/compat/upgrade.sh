#!/usr/bin/env bash
# upgrade.sh PREFIX COMMAND...: PREFIX holds the release, and COMMAND installs today's shmtrace over it. A program and a
# collector that run meanwhile must lose nothing, and the program must then restart on the new runtime.
set -euo pipefail
prefix=$1
shift
work=$(mktemp -d)
export PATH=$prefix/bin:$PATH SHMTRACE_DIR=$work/shm
trap 'shmtrace destroy kept >/dev/null 2>&1 || true; rm -rf "$work"' EXIT

fail() { echo "upgrade.sh: $1" >&2 && exit 1; }
emit_hundred() { echo >&"${COPROC[1]}" && read -r _ <&"${COPROC[0]}"; }

cc -D_GNU_SOURCE "$(dirname "$0")/tour.c" -I"$prefix/include" -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -lshmtrace \
  -o "$work/tour"
shmtrace create kept -o "$work/trace"
shmtrace enable -s kept tour:n
shmtrace start kept
coproc "$work/tour" wait
read -r _ <&"${COPROC[0]}"
emit_hundred

cp "$prefix/bin/shmtrace" "$work/released"
"$@" </dev/null
! cmp -s "$prefix/bin/shmtrace" "$work/released" || fail "the command was not replaced"

emit_hundred
echo | "$work/tour" wait >/dev/null
shmtrace destroy kept
events=$(shmtrace print -e tour:n "$work/trace" | grep -c tour:n)
((events == 300)) || fail "the trace has $events of 300 events"
echo "upgraded $prefix"
