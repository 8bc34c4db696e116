#!/usr/bin/env bash
# install.sh TREE PREFIX: copies Bazel's //:prefix, with the modes and links that users should get.
set -euo pipefail
tree=$1 prefix=$2
umask 022

while IFS= read -r file; do
  mkdir -p "$prefix/${file%/*}"
  # Bazel marks all of its outputs executable, and its caches turn links into copies.
  if [[ $file == lib/shmtrace-lttng/libshmtrace.so.1 ]]; then
    ln -sfn ../libshmtrace.so.1 "$prefix/$file"
  elif [[ $file == lib/libshmtrace*.so && -e $tree/$file.1 ]]; then
    ln -sfn "${file##*/}.1" "$prefix/$file"
  elif [[ $file == bin/* ]]; then
    install -m 755 "$tree/$file" "$prefix/$file"
  else
    install -m 644 "$tree/$file" "$prefix/$file"
  fi
done < <(find -L "$tree/" -type f -printf '%P\n')
