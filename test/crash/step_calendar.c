// A preload that sets the calendar back by two hours once the file named by CALENDAR_STEP exists.
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec* now) {
  const int result = (int)syscall(SYS_clock_gettime, clock, now);
  const char* flag = getenv("CALENDAR_STEP");
  if (clock == CLOCK_REALTIME && flag != NULL && access(flag, F_OK) == 0) now->tv_sec -= 7200;
  return result;
}
