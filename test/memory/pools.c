/* Does what each line of input says, and then prints "ok":
 *   idle N, ended N   runs N threads that emit for a moment, and then stay idle or end
 *   busy N            emits N events
 *   large N           emits N events of 40 KiB
 *   jumps N           emits until a timer's handler has jumped out N times
 *   mixed N           emits N rounds of a span, numbers and a string */
#include <semaphore.h>
#include <setjmp.h>
#include <shmtrace/shmtrace.h>
#include <signal.h>
#include <sys/time.h>

#include "test/process/program.h"

enum { kEventsOfAThread = 3000, kLargeSize = 40960 };

static sem_t done;

static void* emit_briefly(void* stays) {
  for (long n = 0; n < kEventsOfAThread; ++n) SHMTRACE_EVENT("brief:event", n);
  sem_post(&done);
  if (stays == NULL) return NULL;
  for (;;) pause();
}

static void emit_mixed(long n) {
  SHMTRACE_SCOPE("pool:span", n);
  SHMTRACE_EVENT("pool:four", n, SHMTRACE_FIELD(a, n + 1), SHMTRACE_FIELD(b, n + 2));
  SHMTRACE_EVENT("pool:text", n, SHMTRACE_FIELD(text, n % 2 == 0 ? "even" : "odd"));
}

static sigjmp_buf out;

static void jump_out(int signal_number) { siglongjmp(out, signal_number); }

/* Each event nearly fills a small sub-buffer, so many jumps fall between two. */
static void emit_until_jump(const char* text) {
  const struct itimerval soon = {{0, 0}, {0, 20}};
  if (sigsetjmp(out, 1) != 0) return;
  signal(SIGALRM, jump_out);
  setitimer(ITIMER_REAL, &soon, NULL);
  for (;;) SHMTRACE_EVENT("brief:text", text);
}

int main(void) {
  static char text[kLargeSize + 1];
  memset(text, 'x', kLargeSize);
  sem_init(&done, 0, 0);
  for (char line[32]; read_line(line, sizeof line); say("ok")) {
    char* number = strchr(line, ' ');
    *number = '\0';
    for (long n = 0, count = strtol(number + 1, NULL, 10); n < count; ++n) {
      if (is(line, "busy")) SHMTRACE_EVENT("pool:event", n);
      if (is(line, "large")) SHMTRACE_EVENT("pool:large", n, SHMTRACE_FIELD(text, (const char*)text));
      if (is(line, "jumps")) emit_until_jump(text + kLargeSize - 3000);
      if (is(line, "mixed")) emit_mixed(n);
      if (!is(line, "idle") && !is(line, "ended")) continue;
      const pthread_t thread = start_thread(emit_briefly, is(line, "idle"));
      sem_wait(&done);
      if (is(line, "ended")) pthread_join(thread, NULL);
    }
  }
  return 0;
}
