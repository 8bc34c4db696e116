/* For each number on standard input: that many steps, all inside one long span. Some steps
   are interrupted by a signal handler, whose event goes to a second writer. */
#include <shmtrace/shmtrace.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

enum { kPage = 4096 };
static char* page;
static int step;

static void on_fault(int number) {
  (void)number;
  SHMTRACE_EVENT("stage:handler", step);
  mprotect(page, kPage, PROT_READ);
}

int main(void) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  page = mmap(NULL, kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const struct sigaction action = {.sa_handler = on_fault};
  sigaction(SIGSEGV, &action, NULL);
  SHMTRACE_BEGIN("stage:whole");
  for (int count = 0; scanf("%d", &count) == 1; puts("done")) {
    for (const int end = step + count; step < end; ++step) {
      SHMTRACE_SCOPE("stage:step", step);
      if (step % 50 != 0) continue;
      mprotect(page, kPage, PROT_NONE);
      SHMTRACE_EVENT("stage:interrupted", SHMTRACE_BYTES(bytes, page, 4));
    }
  }
  SHMTRACE_END("stage:whole");
  return 0;
}
