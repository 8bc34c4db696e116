/* repeat WORKLOAD COUNT: one kind of event, over and over. */

#include <shmtrace/shmtrace.h>
#include <stdlib.h>
#include <string.h>

#define PLAIN __attribute__((noinline, no_instrument_function))

PLAIN static void nothing(int i) { __asm__ volatile("" : : "r"(i)); }
PLAIN static void event(int i) { SHMTRACE_EVENT("on:event", i, SHMTRACE_FIELD(next, i + 1)); }
PLAIN static void disabled(int i) { SHMTRACE_EVENT("off:event", i); }
PLAIN static void span(int i) { SHMTRACE_SCOPE("on:span", i); }

PLAIN static void string(int i) {
  _Alignas(16) static const char kText[] = "0123456789abcdefghijklmnopqrstuv";
  SHMTRACE_EVENT("on:string", SHMTRACE_FIELD(text, kText + (i < 0)));
}

__attribute__((noinline)) static void call(int i) { __asm__ volatile("" : : "r"(i)); }

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(int);
  } kWorkloads[] = {{"nothing", nothing}, {"event", event},   {"disabled", disabled},
                    {"span", span},       {"string", string}, {"call", call}};
  for (size_t which = 0; argc == 3 && which < sizeof kWorkloads / sizeof kWorkloads[0]; ++which) {
    if (strcmp(argv[1], kWorkloads[which].name) != 0) continue;
    for (int left = (int)strtol(argv[2], NULL, 10); left > 0; --left) kWorkloads[which].run(left);
    return 0;
  }
  return 2;
}
