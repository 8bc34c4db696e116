#!/usr/bin/env bash
# trace_as_user.sh PREFIX [LIBRARY_PATH]: with nothing but an installation, an unprivileged user builds a program
# and traces it. The .deb's contents need LIBRARY_PATH when they are not in /usr.
set -euo pipefail
if ((EUID == 0)); then
  exec setpriv --reuid=65534 --regid=65534 --clear-groups bash -c "$(<"$0")" "$0" "$@"
fi

work=$(mktemp -d -p /tmp)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset LD_LIBRARY_PATH PKG_CONFIG_PATH TMPDIR
export PATH=$1/bin:/usr/bin:/bin SHMTRACE_DIR=$work/shm
[[ -z ${2-} ]] || export LD_LIBRARY_PATH=$2
[[ $1 == /usr ]] || export PKG_CONFIG_PATH=$1/lib/pkgconfig

# expect TRACE TEXT
expect() {
  [[ $(shmtrace print "$1") == *"$2"* ]] || { echo "the trace '$1' lacks '$2'" >&2 && exit 1; }
}

echo '#include <shmtrace/shmtrace.h>
int main(int argc, char** argv) { SHMTRACE_EVENT("app:hello", argc); }' >app.c
# shellcheck disable=SC2046
cc app.c $(pkg-config --cflags --libs shmtrace) -o app
shmtrace record -o markers -- ./app one
expect markers argc=2

# The tools find each other, and the library that they preload.
shmtrace create session -o collected
shmtrace enable 'app:*' -s session
shmtrace start session
./app one two
shmtrace destroy session
expect collected argc=3

echo 'static void helper(void) {} int main(void) { helper(); }' | cc -finstrument-functions -xc - -o plain
shmtrace record --functions -o calls -- ./plain
expect calls '} helper'
echo "traced as user $EUID"
