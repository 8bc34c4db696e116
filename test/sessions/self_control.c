/* Traces three of its own four markers into the directory argv[1]. */
#include <shmtrace/control.h>
#include <shmtrace/shmtrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static shmtrace_control* control;

static void check(shmtrace_code code) {
  if (code == SHMTRACE_OK) return;
  fprintf(stderr, "error %d: %s\n", (int)code, shmtrace_control_message(control));
  exit(1);
}

static void emit(int n) {
  SHMTRACE_EVENT("self:a", n);
  SHMTRACE_EVENT("self:b", n);
  SHMTRACE_EVENT("self:c", n);
  SHMTRACE_EVENT("self:off", n);
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  control = shmtrace_control_open(NULL);
  const shmtrace_session_options options = {.output = argv[1]};
  const shmtrace_rule_options only_me = {.pid = getpid()};
  check(shmtrace_session_create(control, "self", &options));
  check(shmtrace_marker_enable(control, "self", "self:a", &only_me));
  check(shmtrace_marker_enable(control, "self", "self:b", &only_me));
  check(shmtrace_marker_enable(control, "self", "self:c", &only_me));
  emit(-1);
  check(shmtrace_session_start(control, "self"));
  for (int n = 0; n < 100; ++n) emit(n);
  check(shmtrace_session_stop(control, "self"));
  emit(-2);
  check(shmtrace_session_destroy(control, "self"));
  shmtrace_control_close(control);
  return 0;
}
