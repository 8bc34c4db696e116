#!/usr/bin/env bash
# trace_with_glibc_alone.sh PREFIX: traces a program in a root that holds only glibc and a copy of PREFIX.
set -euo pipefail
(($$ == 1)) || exec unshare --map-root-user --mount --pid --fork "$0" "$@"

root=$(mktemp -d)
trap 'umount --lazy "$root"; rmdir "$root"' EXIT
mount -t tmpfs none "$root"
cp -a "$1" "$root/opt"
cd "$root"
mkdir -p proc dev/shm tmp lib
mount -t proc proc proc
touch dev/null
mount --bind /dev/null dev/null
loader=$(readelf -l /bin/sh | grep -oP 'interpreter: \K[^]]+')
install -D "$loader" ".$loader"
cp "$(cc -print-file-name=libc.so.6)" "$(cc -print-file-name=libm.so.6)" lib

echo '#include <stdlib.h>
void* leaker(void) { return malloc(4242); }
int main(void) { return !leaker(); }' | cc -g -xc - -o app
inside() { env -i /usr/sbin/chroot . "$@"; }
inside /opt/bin/shmtrace-collector --version
inside /opt/bin/shmtrace record --malloc -o trace -- /app
inside /opt/bin/shmtrace report --malloc trace
