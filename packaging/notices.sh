#!/usr/bin/env bash
# notices.sh PREFIX: writes the licences of other projects' code in PREFIX to share/doc/shmtrace/third-party/.
set -euo pipefail
notices=$1/share/doc/shmtrace/third-party
mkdir -p "$notices"

# notice PACKAGE HOW
notice() {
  local name=${1%%:*} licence
  cp -L "/usr/share/doc/$name/copyright" "$notices/$name.txt"
  for licence in /usr/share/common-licenses/*; do
    if grep -qwF "$licence" "$notices/$name.txt"; then cp -L "$licence" "$notices/"; fi
  done
  dpkg-query --show --showformat="$name.txt: $2; source: \${source:Package} \${source:Version}\n" "$1"
}

# shellcheck source=/dev/null
source /etc/os-release
{
  echo "These parts come unchanged from $PRETTY_NAME. Each has its licence in the file that is named here."
  echo "There, 'apt-get source NAME=VERSION' gets a part's source."
  echo "You may replace any library in lib/shmtrace/third-party/."
  echo
  for package in libboost-dev libcli11-dev libfmt-dev libiberty-dev liblttng-ust-dev libprotozero-dev libspdlog-dev \
    "libstdc++-$(g++ -dumpversion)-dev" libtomlplusplus-dev nlohmann-json3-dev; do
    # libboost-dev only names the package that has the headers.
    [[ $package != libboost-dev ]] || package=$(dpkg-query --search /usr/include/boost/version.hpp | cut -d: -f1)
    notice "$package" "compiled in"
  done
  for library in "$1"/lib/shmtrace/third-party/*; do
    [[ -e $library ]] || continue
    owner=$(dpkg-query --search "*/$(gcc -print-multiarch)/${library##*/}")
    notice "${owner%%: *}" "lib/shmtrace/third-party/${library##*/}"
  done
} >"$notices/README"
