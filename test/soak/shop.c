/* An ordinary program, built without shmtrace. It sells until its input ends, and then prints how often. */

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sdt.h>
#include <unistd.h>

static pthread_mutex_t till = PTHREAD_MUTEX_INITIALIZER;
static void* volatile receipt;

__attribute__((noinline, weak)) long sell(long n) {
  pthread_mutex_lock(&till);
  free(receipt);
  receipt = malloc(100 + n % 100);
  STAP_PROBE1(shop, sale, n);
  pthread_mutex_unlock(&till);
  return n + 1;
}

int main(void) {
  printf("%d\n", getpid());
  fflush(stdout);
  long sales = 0;
  int events = 0;
  for (struct pollfd input = {STDIN_FILENO, POLLIN, 0}; events <= 0; events = poll(&input, 1, 20))
    sales = sell(sales);
  printf("%ld\n", sales);
  return 0;
}
