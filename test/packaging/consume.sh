#!/usr/bin/env bash
# consume.sh WAY PREFIX [CHECKOUT]: builds consumer/ as another project would, and traces each of its programs.
# WAY is pkg-config, cmake or bazel; or bazel8 or bazel9, which make a module and run $BAZEL. Bazel takes shmtrace from
# CHECKOUT if that is given.
set -euo pipefail
way=$1 prefix=$(realpath "$2") checkout=${3-}
here=$(realpath -s "$(dirname "$0")")
work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
cp -rL "$here/consumer" "$work"
cd "$work/consumer"
export SHMTRACE_DIR=$work/shm
version=$("$prefix/bin/shmtrace" --version)
version=${version#* }

case $way in
  pkg-config)
    export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
    pkg-config --print-errors --exact-version="$version" shmtrace shmtrace-control shmtrace-lttng
    programs=.
    # shellcheck disable=SC2046
    {
      cc markers.c $(pkg-config --cflags --libs shmtrace) -o shared
      cc -static markers.c $(pkg-config --cflags --libs --static shmtrace) -o static
      c++ control.cc $(pkg-config --cflags --libs shmtrace shmtrace-control) -o control
      cc lttng.c $(pkg-config --cflags --libs shmtrace-lttng) -o lttng
    }
    ;;
  cmake)
    # clang 14 compiles C++14 unless the targets ask for more.
    cmake -B build -DCMAKE_PREFIX_PATH="$prefix" -DWANTED="$version" -DCMAKE_CXX_COMPILER=clang++
    cmake --build build
    programs=build
    ;;
  bazel)
    mv consumer.BUILD BUILD
    cp -L "$here/../../third_party/offline.bzl" .
    {
      echo 'load("//:offline.bzl", "offline_repositories")'
      echo 'offline_repositories()'
      if [[ -n $checkout ]]; then
        echo "local_repository(name = 'shmtrace', path = '$checkout')"
      else
        echo "new_local_repository(name = 'shmtrace', path = '$prefix',"
        echo "                     build_file = '$prefix/share/shmtrace/installed.BUILD')"
      fi
    } >WORKSPACE
    bazel --batch --output_base="$work/bazel" --nohome_rc build --spawn_strategy=local //:all
    programs=bazel-bin
    ;;
  bazel8 | bazel9)
    mv consumer.BUILD BUILD
    major=${way#bazel}
    "$here/offline_modules.sh" "$major" >MODULE.bazel
    if [[ -n $checkout ]]; then
      echo "bazel_dep(name = 'shmtrace')"
      echo "local_path_override(module_name = 'shmtrace', path = '$checkout')"
    else
      cp "$prefix/share/shmtrace/installed.BUILD" shmtrace.BUILD
      echo "installation = use_repo_rule('@bazel_tools//tools/build_defs/repo:local.bzl', 'new_local_repository')"
      echo "installation(name = 'shmtrace', path = '$prefix', build_file = '//:shmtrace.BUILD')"
    fi >>MODULE.bazel
    echo 'common --registry=file:///nonexistent --incompatible_autoload_externally=' >.bazelrc
    run_bazel=("$BAZEL" --batch --output_base="$work/bazel" --nohome_rc)
    # Without the real rules_cc, Bazel 9 can load the targets but not build them.
    if ((major >= 9)); then
      "${run_bazel[@]}" query --noimplicit_deps 'deps(//:all)' | grep -Fx '@shmtrace//:control'
      exit
    fi
    # The real toolchain brings the last three options.
    "${run_bazel[@]}" build //:all --spawn_strategy=local --compilation_mode=opt \
      --copt=-fno-canonical-system-headers --linkopt=-lstdc++ --linkopt=-lm
    programs=bazel-bin
    ;;
  *) echo "unknown way '$way'" >&2 && exit 2 ;;
esac

for program in shared static control lttng; do
  "$prefix/bin/shmtrace" record -o "trace-$program" -- "$programs/$program"
  events=$(babeltrace2 "trace-$program")
  [[ $events == *consumer:ran* ]] || { echo "the trace of '$program' lacks its event" >&2 && exit 1; }
done
if [[ $(objdump -p "$programs/static") == *libshmtrace* ]]; then
  echo "the static program needs the shared library" >&2
  exit 1
fi
