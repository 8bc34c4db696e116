# shellcheck shell=bash
# The step of release-test that attaches to running programs at full scale.

step_attach() {
  if [[ $(uname -m) != x86_64 ]]; then
    echo "skipped: shmtrace attaches only on x86-64"
    return
  fi
  need postgresql redis-tools
  .ci/test --test_output=all //test/attach:release_test
}
