/* A real-time thread. After its first event, each line of input has it emit that many rounds of mixed events,
 * and print its page faults and system calls. With the argument `fork`, a child does all that. */
#include <shmtrace/shmtrace.h>

#include "test/process/program.h"
#include "test/support/undisturbed.h"

static void emit_round(long n, const char* text) {
  SHMTRACE_SCOPE("loop:cycle");
  SHMTRACE_EVENT("loop:step", n);
  SHMTRACE_EVENT("loop:text", SHMTRACE_FIELD(text, text + (n % 64 == 0 ? 0 : 5900)));
}

/* A real-time program pays for its own stack. */
__attribute__((noinline)) static void touch_stack(void) {
  char stack[32768];
  explicit_bzero(stack, sizeof stack);
}

int main(int argc, char** argv) {
  char text[6000];
  memset(text, 'x', sizeof text);
  text[sizeof text - 1] = '\0';
  if (argc > 1 && is(argv[1], "fork")) {
    const pid_t child = fork();
    if (child != 0) return await_success(child), 0;
  }
  SHMTRACE_EVENT("loop:first");
  touch_stack();
  char line[32];
  snprintf(line, sizeof line, "%ld\n", page_faults());
  CHECK(trap_system_calls());
  CHECK(write(1, "ready\n", 6) == 6);
  for (long n = 0; read_line(line, sizeof line);) {
    const long end = n + strtol(line, NULL, 10);
    const long before = page_faults();
    while (n < end) emit_round(n++, text);
    const long faults = page_faults() - before;
    snprintf(line, sizeof line, "%ld faults, %d calls\n", faults, (int)trapped_calls);
    CHECK(write(1, line, strlen(line)) > 0);
  }
  _exit(0);
}
