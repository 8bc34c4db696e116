/* Prints how many bytes of stack each kind of event took: the most of its first use in the process, its first
 * in a thread, and enough further ones to fill several sub-buffers. */
#include <shmtrace/shmtrace.h>

#include "test/process/program.h"

#define PLAIN __attribute__((noinline, no_instrument_function))

enum { kPaint = 0xa5, kStackSize = 256 * 1024 };
static _Alignas(4096) unsigned char stack[kStackSize];
static const char* const kText = "some text that is longer than the fast path's registers";
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

PLAIN static void event(int n) { SHMTRACE_EVENT("stack:event", n, kText); }
PLAIN static void span(int n) { SHMTRACE_SCOPE("stack:span", n, kText); }
PLAIN static void message(int n) { SHMTRACE_PRINTF("stack:message", "%d %s", n, kText); }
PLAIN static void state(int n) { SHMTRACE_STATE("stack:state", SHMTRACE_FIELD(key, n % 8), n, kText); }
__attribute__((noinline)) static void call(int n) { __asm__ volatile("" : : "r"(n)); }

PLAIN static void allocation(int n) {
  void* volatile block = malloc(n + 1);
  free(block);
}

PLAIN static void lock(int n) {
  (void)n;
  pthread_mutex_lock(&mutex);
  pthread_mutex_unlock(&mutex);
}

PLAIN static void* measure(void* workload) {
  for (int n = 0; n < 2000; ++n) ((void (*)(int))workload)(n);
  const volatile unsigned char* lowest = stack;
  while (*lowest == kPaint) ++lowest;
  return (void*)((unsigned char*)__builtin_frame_address(0) - lowest);
}

PLAIN int main(void) {
  static const struct {
    const char* name;
    void (*run)(int);
  } kWorkloads[] = {{"event", event}, {"span", span},         {"message", message}, {"state", state},
                    {"call", call},   {"malloc", allocation}, {"lock", lock}};
  pthread_attr_t painted;
  pthread_attr_init(&painted);
  pthread_attr_setstack(&painted, stack, sizeof stack);
  for (size_t i = 0; i < sizeof kWorkloads / sizeof kWorkloads[0]; ++i) {
    memset(stack, kPaint, sizeof stack);
    pthread_t thread;
    void* used = NULL;
    CHECK(pthread_create(&thread, &painted, measure, (void*)kWorkloads[i].run) == 0);
    pthread_join(thread, &used);
    dprintf(1, "%s %ld\n", kWorkloads[i].name, (long)used);
  }
  return 0;
}
