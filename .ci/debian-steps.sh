# shellcheck shell=bash disable=SC2154
# The steps of release-test that run in a bare Debian. $ROOTS_CACHE names a folder that keeps the bare roots, and what
# Bazel compiled in them, from one run to the next.

# new_root CODENAME: sets $root to a new bare Debian, with a clone of HEAD in /src.
new_root() {
  ((EUID == 0)) || die "this step makes a Debian root; run it as root"
  need debootstrap
  local bare=${ROOTS_CACHE:-$work}/$1
  if [[ ! -d $bare ]]; then
    rm -rf "$bare.new"
    .ci/debian-root make "$bare.new" "$1"
    mv "$bare.new" "$bare"
  fi
  root=$(mktemp -d -p "$work")/root
  cp -a "$bare" "$root"
  git clone --quiet "file://$PWD" "$root/src"
}

as_root() { .ci/debian-root run "$root" root "cd /src; $1"; }
as_tester() { .ci/debian-root run "$root" tester "cd /src; $1"; }

APT_INSTALL='DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends'

# This machine's packages work on Debian 12 and 13, and replace the release's under a running program.
step_packages() {
  build_release
  ./dev package "$work/new"
  git archive --prefix=old/ "$RELEASE" packaging | tar -x -C "$work"
  "$work/old/packaging/make_packages.sh" "$RELEASED_PREFIX" "$work/old"

  for codename in bookworm trixie; do
    new_root $codename
    cp -r "$work/old" "$work/new" "$root"
    # Before anything is installed.
    as_root 'tar -xf /new/*.tar.gz -C /opt --strip-components=1
             /opt/bin/shmtrace record --malloc -o /tmp/heap -- ls /
             /opt/bin/shmtrace report --malloc /tmp/heap | grep allocations'
    as_root "apt-get -qq update; $APT_INSTALL gcc libc6-dev pkg-config >/dev/null"
    as_root 'test/packaging/trace_as_user.sh /opt'
    if [[ $codename == bookworm ]]; then
      as_root "$APT_INSTALL /old/*.deb >/dev/null
               test/compat/upgrade.sh /usr env $APT_INSTALL /new/*.deb
               tar -xf /old/*.tar.gz -C /srv --strip-components=1
               test/compat/upgrade.sh /srv tar -xf /new/*.tar.gz -C /srv --strip-components=1"
    else
      as_root "$APT_INSTALL /new/*.deb >/dev/null"
    fi
    as_root 'test/packaging/trace_as_user.sh /usr'
  done
}

# readme CODENAME: the README's two commands. A user runs the demo, which installs packages through sudo. Then root runs
# the tests, or those in $ROOT_TESTS, which installs more packages, and last the user runs them.
readme() {
  new_root "$1"
  export ROOT_CACHE=${ROOTS_CACHE:-$work}/$1-bazel
  mkdir -p "$ROOT_CACHE"
  echo 'build --disk_cache=/var/cache/bazel' >"$root/src/user.bazelrc"
  as_root "apt-get -qq update; $APT_INSTALL sudo >/dev/null; chown -R tester /src /var/cache/bazel"
  as_tester './dev demo'
  as_root "cp -r /src /root/src; cd /root/src; ./dev demo; ./dev test ${ROOT_TESTS-}; chown -R tester /var/cache/bazel"
  as_tester "./dev test ${ROOT_TESTS-}"
}

step_debian12() { readme bookworm; }

# Its libstdc++ includes less than Debian 12's, so here a file that lacks an #include does not compile.
step_debian13() {
  readme trixie
  # shellcheck disable=SC2016
  as_tester '.ci/compile_commands; .ci/compile-alone gcc $(git ls-files "*.cc")'
}
