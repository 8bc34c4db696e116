/* Says "ready". Then for each number on standard input it does so many jobs, and says "done". */
#include <shmtrace/shmtrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(void) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  puts("ready");
  for (char line[32]; fgets(line, sizeof line, stdin) != NULL; puts("done")) {
    const long jobs = strtol(line, NULL, 10);
    for (long n = 0; n < jobs; ++n) {
      SHMTRACE_SCOPE("work:job", n);
      SHMTRACE_EVENT("work:\x1b[31mstep", n);
      if (n == 0) usleep(2000);
    }
  }
  return 0;
}
