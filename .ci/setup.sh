# shellcheck shell=bash disable=SC2034
# What ./dev and its pieces share: the Debian packages, and how to get them.

BUILD_PACKAGES=(bazel-bootstrap g++ jq libboost-dev libcli11-dev libdw-dev libelf-dev libspdlog-dev
  nlohmann-json3-dev zlib1g-dev)
TEST_PACKAGES=(babeltrace2 clang g++-aarch64-linux-gnu googletest libclang-rt-14-dev libgmock-dev libgtest-dev
  libstb-dev lld pkg-config qemu-user spin strace valgrind)
LINT_PACKAGES=(clang-format clang-tidy git libgmock-dev libgtest-dev liblttng-ust-dev shellcheck)
BENCH_PACKAGES=(babeltrace2 googletest libgtest-dev liblttng-ust-dev libstb-dev lttng-tools uftrace)

die() {
  echo "dev: $1" >&2
  exit 1
}

# need PACKAGE...: installs those that are missing. Writes nothing to standard output.
need() {
  if ! command -v dpkg-query >/dev/null; then
    echo "dev: this is not Debian; assuming that you have the equivalents of: $*" >&2
    return
  fi
  local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
  for package; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "packages are missing; as root, run: apt-get install ${missing[*]}"
    apt=(sudo "${apt[@]}")
  fi
  echo "dev: installing ${missing[*]}" >&2
  # One unreachable source fails the update, yet the others may have all that we need.
  "${apt[@]}" update >&2 || true
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null ||
    die "could not install packages; as root, run: apt-get install ${missing[*]}"
}

# build TARGET...: builds, showing only problems and, on a terminal, progress.
build() {
  local progress=--noshow_progress
  [[ ! -t 2 ]] || progress=--show_progress
  echo "dev: building $*" >&2
  bazel build --ui_event_filters=-info --show_result=0 "$progress" "$@" >&2
}
