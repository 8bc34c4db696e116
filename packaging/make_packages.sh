#!/usr/bin/env bash
# make_packages.sh TREE FOLDER: makes a .deb and a tarball of Bazel's //:prefix, and prints their paths.
set -euo pipefail
umask 022
tree=$(realpath "$1")
mkdir -p "$2"
folder=$(realpath "$2")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

version=$("$tree/bin/shmtrace" --version)
version=${version#* }
name=shmtrace-$version-linux-$(uname -m)
here=$(realpath "$(dirname "$0")")
cd "$work"

# install_with PREFIX PATTERN: installs the tree, with private copies of the commands' libraries that match, except
# glibc's. Unlike RUNPATH, an RPATH also serves the libraries' own needs, so they ship unchanged.
install_with() {
  "$here/install.sh" "$tree" "$1"
  ldd "$1"/bin/* | awk -v wanted="$2" '$2 == "=>" && $1 ~ wanted && $1 !~ /^lib[cm][.]so/ { print $3 }' | sort -u |
    xargs install -D -m 644 -t "$1/lib/shmtrace/third-party"
  # shellcheck disable=SC2016
  patchelf --force-rpath --set-rpath '$ORIGIN/../lib/shmtrace/third-party' "$1"/bin/*
  "$here/notices.sh" "$1"
}

install_with "$name" .
tar --create --gzip --sort=name --owner=0 --group=0 --numeric-owner --file "$folder/$name.tar.gz" "$name"

# dpkg-shlibdeps expects a source package's layout, and reads `shlibs` to tell our libraries from others'.
root=debian/shmtrace
mkdir -p $root/DEBIAN
touch debian/control
# Zydis has no static library, and its package has another name in each Debian.
install_with $root/usr '^libZy'
mv $root/usr/share/doc/shmtrace/{LICENSE,copyright}
sed -i 's/](LICENSE)/](copyright)/' $root/usr/share/doc/shmtrace/README.md
# The loader knows /usr/lib, and a search path would only slow each program's start.
sed -i 's/ -Wl,-rpath,[^ ]*//' $root/usr/lib/pkgconfig/*.pc
gzip -9nr $root/usr/share/man
for library in "$root"/usr/lib/*.so.*; do
  library=${library##*/}
  echo "${library%.so.*} ${library##*.} shmtrace (>= $version)"
done >$root/DEBIAN/shlibs
echo 'activate-noawait ldconfig' >$root/DEBIAN/triggers
(cd $root && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)

mapfile -t binaries < <(find $root/usr/bin $root/usr/lib -type f \( -path '*/bin/*' -o -name '*.so*' \) \
  ! -name 'liblttng-ust*.so')
depends=$(dpkg-shlibdeps -O -xshmtrace --warnings=0 "${binaries[@]}")
architecture=$(dpkg --print-architecture)
cat >$root/DEBIAN/control <<EOF
Package: shmtrace
Version: $version
Architecture: $architecture
Maintainer: The shmtrace authors
Installed-Size: $(du -sk --apparent-size $root/usr | cut -f 1)
Depends: ${depends#shlibs:Depends=}
Suggests: babeltrace2, bash-completion, man-db, pkg-config
Section: devel
Priority: optional
Description: user-space tracer for C and C++ programs
 Programs write events into shared memory, where they survive a crash. This
 package has the commands, libraries, headers and manual.
EOF
deb=$folder/shmtrace_${version}_$architecture.deb
dpkg-deb --build --root-owner-group -Zgzip $root "$deb" >/dev/null
printf '%s\n' "$deb" "$folder/$name.tar.gz"
