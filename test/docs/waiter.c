// The process that the README's commands call PID. Says that it runs, and ends with its standard input.
#include <shmtrace/shmtrace.h>
#include <stdio.h>

int main(void) {
  SHMTRACE_SCOPE("app:waiting");
  puts("ready");
  fflush(stdout);
  while (getchar() != EOF) continue;
  return 0;
}
