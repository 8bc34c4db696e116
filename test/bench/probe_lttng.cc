#include <lttng/tracef.h>

#include "test/bench/lttng_provider.h"
#include "test/bench/probe.h"

#define MARK(number) lttng_ust_tracepoint(bench, begin, a)

namespace {

struct Markers {
  [[gnu::always_inline]] static void event(int32_t a, int32_t b) { lttng_ust_tracepoint(bench, event, a, b); }
  [[gnu::always_inline]] static void disabled(int32_t a, int32_t b) {
    lttng_ust_tracepoint(bench, off, a, b);
  }
  [[gnu::always_inline]] static void span(int32_t a) {
    lttng_ust_tracepoint(bench, begin, a);
    lttng_ust_tracepoint(bench, end);
  }
  [[gnu::always_inline]] static void string(const char* text) { lttng_ust_tracepoint(bench, string, text); }
  [[gnu::always_inline]] static void format(int32_t a, int32_t b) {
    lttng_ust_tracef("retry %d of %d", a, b);
  }
  [[gnu::noinline]] static void hundred(int32_t a) { BENCH_HUNDRED(MARK); }
};

BENCH_SITE(Markers)

}  // namespace

int main() { return shmtrace::test::probe_main<Markers>(); }
