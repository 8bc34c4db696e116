#!/usr/bin/env bash
# Usage: make_inputs.sh PREFIX ARCHIVE
#
# Records traces and saves segments with the release that is installed at PREFIX, into a new .tar.xz. Run it once for
# each release, and never replace an archive: it stands for users' files.
#
# It works in namespaces of its own, so that the files hold no path, host name, pid or boot id of the machine.
set -euo pipefail

if (($$ != 1)); then
  [[ ! -e ${2:?usage: make_inputs.sh PREFIX ARCHIVE} ]] || { echo "$2 exists" >&2 && exit 1; }
  exec unshare --map-root-user --mount --uts --pid --fork --mount-proc bash "$0" "$@"
fi

here=$(dirname "$0")
exec 3< <(tar -ch -C "$1" bin include lib) 5>"$2"
exec 4< <(tar -c -C "$here" sample.c -C ../fixtures everything.c extras.c styled.h)
mount -t tmpfs none /tmp
mkdir -p /tmp/fixture/inputs/{saved,debug}
cd /tmp/fixture
tar -x --no-same-owner <&3
tar -x --no-same-owner <&4
hostname fixture
echo 00000000-0000-0000-0000-000000000000 >boot_id
mount --bind boot_id /proc/sys/kernel/random/boot_id
export PATH=/tmp/fixture/bin:$PATH SHMTRACE_DIR=/tmp/fixture/shm

build_id() { readelf -n "$1" | awk '/Build ID/ { print $3 }'; }

# The programs run on copies of libc and the loader with other build ids, so that no machine has names for them.
loader=$(readelf -l /bin/sh | grep -oP 'interpreter: \K[^]]+')
for library in "$loader" "$(cc -print-file-name=libc.so.6)"; do
  cp -L "$library" lib/
  note=$(objdump -h "$library" | awk '$2 == ".note.gnu.build-id" { print $6 }')
  printf fixture | dd of="lib/${library##*/}" bs=1 seek=$((16#$note + 16)) conv=notrunc status=none
done
compile() {
  cc -g -D_GNU_SOURCE -I. -Iinclude -Iinclude/shmtrace-lttng "$@" -Llib -lshmtrace \
    -Wl,-rpath,/tmp/fixture/lib,--dynamic-linker,"/tmp/fixture/lib/${loader##*/}"
}
compile everything.c -o everything
compile sample.c -o sample
compile -finstrument-functions sample.c -o instrumented
compile -finstrument-functions extras.c -o extras
id=$(build_id instrumented)
mkdir -p "inputs/debug/.build-id/${id:0:2}"
objcopy --only-keep-debug instrumented "inputs/debug/.build-id/${id:0:2}/${id:2}.debug"

# Runs a command that ends by SIGKILL.
killed() { "$@" || (($? == 137)); }

shmtrace record -o inputs/markers -- ./sample awkward family
killed shmtrace record -o inputs/functions --functions -- ./instrumented family die
killed shmtrace record -o inputs/styles --functions -- ./extras
shmtrace record -o inputs/resources --malloc --locks --sched -- ./sample allocate contend few
shmtrace record -o inputs/lossy --on-full discard --subbuf-size 4K --num-subbuf 2 -- ./sample flood
shmtrace record -o inputs/chunks --rotate-every 100ms --functions -- ./instrumented linger

# A flight recorder. The limit makes its segments 4 MiB.
export SHMTRACE_DIR=/tmp/fixture/recorder
shmtrace create default --on-full overwrite --subbuf-size 4K --num-subbuf 2
shmtrace enable '*'
shmtrace start
(
  ulimit -f 4096
  killed ./everything
  killed ./instrumented few die
  killed env LD_PRELOAD=lib/libshmtrace-malloc.so:lib/libshmtrace-locks.so ./sample allocate contend die
  SHMTRACE_CLOCK=monotonic ./sample few
)
shmtrace snapshot -o inputs/snapshot
# Without holes, they take the same room on any file system, and `inspect` shows that.
cp --sparse=never recorder/segment-* inputs/saved

# A segment of the full size, with two sessions.
export SHMTRACE_DIR=/tmp/fixture/full
shmtrace create second
shmtrace enable -s second 'sample:query' --filter 'table == "users"'
shmtrace start second
SHMTRACE_ENABLE='*' killed ./sample awkward few die
cp --sparse=always full/segment-* inputs/full-size

# A control file with rules of each kind, which runtime_test.cc knows.
export SHMTRACE_DIR=/tmp/fixture/rules
shmtrace create kept --on-full discard --subbuf-size 8K --num-subbuf 16
shmtrace enable -s kept 'tour:*'
shmtrace disable -s kept 'tour:span'
shmtrace enable -s kept 'tour:n' --filter 'n >= 10 && n < 20 && text == "ma*"' --sample 2
shmtrace start kept
cp --sparse=always rules/control inputs/control

tar -cS --sort=name --owner=0 --group=0 --numeric-owner -C inputs . | xz -9 >&5
