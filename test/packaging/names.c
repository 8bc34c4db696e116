// Has markers to complete. Says that it runs, and ends with its standard input.
#include <shmtrace/shmtrace.h>
#include <stdio.h>

int main(void) {
  SHMTRACE_EVENT("net:rx");
  SHMTRACE_EVENT("net:tx");
  SHMTRACE_EVENT("db:query");
  SHMTRACE_EVENT("odd:$(touch owned) \"x\"");
  puts("ready");
  fflush(stdout);
  while (getchar() != EOF) continue;
  return 0;
}
