# shellcheck shell=bash disable=SC2034
# What ./dev and its pieces share: the Debian packages, and how to get them.

BUILD_PACKAGES=(bazel-bootstrap g++ jq libboost-dev libcli11-dev libdw-dev libelf-dev libfmt-dev
  libiberty-dev liblttng-ust-dev liblzma-dev libprotozero-dev libspdlog-dev libtomlplusplus-dev
  libzstd-dev libzydis-dev nlohmann-json3-dev zlib1g-dev)
PACKAGING_PACKAGES=(dpkg-dev patchelf)
TEST_PACKAGES=("${PACKAGING_PACKAGES[@]}" babeltrace2 clang cmake curl dwz g++-aarch64-linux-gnu gdb git googletest
  groff-base libclang-rt-dev libgtest-dev libjemalloc2 libstb-dev libunwind8 linux-perf lld llvm lttng-tools make
  nginx-light pkg-config protobuf-compiler python3 qemu-user redis-tools spin sqlite3 strace systemtap-sdt-dev
  util-linux-extra valgrind zstd)
RELEASE_PACKAGES=(chromium time)
BENCH_PACKAGES=(babeltrace2 googletest heaptrack libgtest-dev liblttng-ust-dev libstb-dev linux-perf lttng-tools
  python3 redis-tools sqlite3 systemtap-sdt-dev uftrace)
LINT_PACKAGES=(clang-22 clang-format clang-tidy-22 eslint flake8 git libgtest-dev liblttng-ust-dev libstb-dev mypy
  node-css-tree node-typescript shellcheck systemtap-sdt-dev)

# From Debian 13, this linker is a package of its own.
command -v ld.gold >/dev/null || TEST_PACKAGES+=(binutils-gold)

# A library that Debian 12 links with LTTng-UST.
! grep -qsx VERSION_CODENAME=bookworm /etc/os-release || TEST_PACKAGES+=(libcamera0.0.3)

# Ubuntu has another name for perf. In 22.04, two of the packages are still part of others.
if grep -qs '^UBUNTU_CODENAME=' /etc/os-release; then
  TEST_PACKAGES=("${TEST_PACKAGES[@]/linux-perf/linux-tools-generic}")
  BENCH_PACKAGES=("${BENCH_PACKAGES[@]/linux-perf/linux-tools-generic}")
fi
if grep -qsx 'UBUNTU_CODENAME=jammy' /etc/os-release; then
  TEST_PACKAGES=("${TEST_PACKAGES[@]/libclang-rt-dev/libclang-common-14-dev}")
  TEST_PACKAGES=("${TEST_PACKAGES[@]/util-linux-extra/util-linux}")
fi

# These come with the packages above. Tests start copies of their own.
SERVICES=(lttng-sessiond nginx postgresql)

die() {
  echo "dev: $1" >&2
  exit 1
}

# install_quietly COMMAND...: runs an installation, as root, so that none of SERVICES starts, now or at the next
# boot. A service that was there before is left as it is.
install_quietly() (
  local service new=() policy=/usr/sbin/policy-rc.d status=0
  for service in "${SERVICES[@]}"; do [[ -e /etc/init.d/$service ]] || new+=("$service"); done
  if [[ ! -e $policy ]]; then
    trap 'rm -f /usr/sbin/policy-rc.d' EXIT
    printf '#!/bin/sh\nexit 101\n' >"$policy"
    chmod 755 "$policy"
  fi
  "$@" || status=$?
  for service in "${new[@]}"; do
    [[ ! -e /etc/init.d/$service ]] || /usr/sbin/update-rc.d "$service" disable
  done
  return "$status"
)

# need PACKAGE...: installs those that are missing. Writes nothing to standard output.
need() {
  if ! command -v dpkg-query >/dev/null; then
    echo "dev: this is not Debian; assuming that you have the equivalents of: $*" >&2
    return
  fi
  local package missing=() sudo=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
  for package; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "packages are missing; as root, run: apt-get install ${missing[*]}"
    sudo=(sudo)
  fi
  echo "dev: installing ${missing[*]}" >&2
  # One unreachable source fails the update, yet the others may have all that we need.
  "${sudo[@]}" "${apt[@]}" update >&2 || true
  "${sudo[@]}" bash -c "$(declare -p SERVICES; declare -f install_quietly); install_quietly \"\$@\"" - \
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null ||
    die "could not install packages; as root, run: apt-get install ${missing[*]}"
}

# bazel COMMAND ARGUMENT...: runs $BAZEL, or the one on the PATH, with the options that its version needs.
bazel() {
  local program=${BAZEL:-bazel} options=()
  [[ $(command "$program" --version) != 'bazel 7'* ]] || options=(--config=bazel7)
  command "$program" "$1" "${options[@]}" "${@:2}"
}

# build TARGET...: builds, showing only problems and, on a terminal, progress.
build() {
  local progress=--noshow_progress
  [[ ! -t 2 ]] || progress=--show_progress
  echo "dev: building $*" >&2
  bazel build --ui_event_filters=-info --show_result=0 "$progress" "$@" >&2
}
