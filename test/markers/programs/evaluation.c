/* Prints how often each macro evaluated its fields. It is compiled as C and as C++. */
#include <shmtrace/shmtrace.h>
#include <stdio.h>

static int calls;
static int early_calls;

__attribute__((warn_unused_result)) static int next(void) { return ++calls; }

static const char* next_text(void) {
  ++calls;
  return "text";
}

static int next_size(void) {
  ++calls;
  return 2;
}

static void report(const char* macro) {
  printf("%s=%d ", macro, calls);
  calls = 0;
}

/* This runs before every constructor: the one that lists the sites, and libc's own. */
static void early(void) { SHMTRACE_EVENT("count:early", SHMTRACE_FIELD(n, ++early_calls)); }
__attribute__((section(".preinit_array"), used)) static void (*const run_early)(void) = early;

int main(void) {
  const int only_traced = 7;
  SHMTRACE_EVENT("count:order", SHMTRACE_FIELD(a, next()), SHMTRACE_FIELD(b, next()),
                 SHMTRACE_FIELD(c, next()));
  report("event");
  SHMTRACE_EVENT("count:sized", next_text(), SHMTRACE_STRING(s, next_text(), next_size()),
                 SHMTRACE_BYTES(b, next_text(), next_size()), SHMTRACE_ARRAY(a, next_text(), next_size()));
  report("sized");
  { SHMTRACE_SCOPE("count:scope", next(), only_traced); }
  report("scope");
  SHMTRACE_BEGIN("count:span", next());
  SHMTRACE_END("count:span", next());
  report("span");
  SHMTRACE_COUNTER("count:counter", next() * 0.5);
  report("counter");
  SHMTRACE_PRINTF("count:printf", "%d %s", next(), next_text());
  report("printf");
  SHMTRACE_STATE("count:state", next(), next_text());
  SHMTRACE_STATE_CLEAR("count:state", next());
  report("state");
  printf("early=%d enabled=%d\n", early_calls, SHMTRACE_ENABLED("count:order") ? 1 : 0);
  return 0;
}
