#!/usr/bin/env bash
# Usage: list_interface.sh PREFIX
#
# Lists, one a line, what users' programs and scripts can name in the shmtrace at PREFIX. The JSON keys are those of
# the commands that look at running programs; the stored outputs have the others.
set -euo pipefail

PATH=$(realpath "$1")/bin:$PATH
export LC_ALL=C
source=$(realpath "$(dirname "$0")/tour.c")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export SHMTRACE_DIR=$work/shm
cd "$1"

files() {
  find -L bin lib include -type f -not -path '*/detail/*' | sed 's/^/file /'
}

commands() {
  { shmtrace --describe && shmtrace-collector --describe; } | awk -F '\t' '
    $1 == "command" { print "command", $2 }
    $1 == "option" {
      for (n = split($3, names, ","); n > 0; --n) {
        print $4 == "-" ? "flag" : "option", $2, names[n]
        if ($4 ~ /[|]/) for (m = split($4, choices, "|"); m > 0; --m) print "choice", $2, names[n], choices[m]
      }
    }'
}

# A variable counts if the manual has it, and so does the file that reads it.
variables() {
  local file
  for file in bin/* lib/libshmtrace.so; do
    grep -aoP 'SHMTRACE_[A-Z_]+(?=\x00)' "$file" | grep -xFf <(grep -rhoP 'SHMTRACE_[A-Z_]+' share/doc) |
      sed "s|^|variable $file |"
  done
}

symbols() {
  local library
  for library in lib/*.so; do
    objdump -p "$library" | awk -v library="$library" '$1 == "SONAME" { print "soname", library, $2 }'
    nm -D --extern-only --defined-only "$library" | awk -v library="$library" '{ print "symbol", library, $3 }'
  done
  nm --extern-only --defined-only lib/libshmtrace.a | awk 'NF == 3 { print "symbol lib/libshmtrace.a", $3 }'
}

macros() {
  printf '#include <%s>\n' shmtrace/shmtrace.h lttng/{tracepoint,tracef,tracelog}.h |
    cc -E -dM -Iinclude -Iinclude/shmtrace-lttng -xc - |
    grep -oP '^#define \K(SHMTRACE_(?!I_)|TRACEPOINT_|TP_|LTTNG_UST_|lttng_ust_|ctf_|trace|vtrace|do_trace)\w*' |
    grep -v '_H$' | sed 's/^/macro /'
}

keys_of() {
  shmtrace "$@" --json | jq -r --arg command "$1" \
    'paths | map(strings) | "key \($command) \(join("."))"'
}

keys() {
  cc -D_GNU_SOURCE "$source" -Iinclude -Llib -Wl,-rpath,"$PWD/lib" -lshmtrace -o "$work/tour"
  shmtrace enable 'tour:*' 2>/dev/null
  coproc "$work/tour" busy
  read -r _ <&"${COPROC[0]}"
  keys_of list
  keys_of status | grep -v 'lost_by_cause[.]'
  keys_of top --interval 500ms
  local input=${COPROC[1]}
  exec {input}>&-
  wait
}

{
  files
  commands
  variables
  symbols
  macros
  keys
} | sort -u
