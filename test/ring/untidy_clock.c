/* A preload whose clock_gettime changes errno even when it succeeds. */

#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec* now) {
  errno = ENOENT;
  return (int)syscall(SYS_clock_gettime, clock, now);
}
