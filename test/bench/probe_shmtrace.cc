#include <shmtrace/shmtrace.h>

#include "test/bench/probe.h"

// The start-up row measures a program with few markers, and one with many.
#ifdef BENCH_FEW_MARKERS
#define MARK(number) static_cast<void>(a)
#else
#define MARK(number) SHMTRACE_EVENT("bench:m" number, a)
#endif

namespace {

struct Markers {
  [[gnu::always_inline]] static void event(int32_t a, int32_t b) { SHMTRACE_EVENT("bench:event", a, b); }
  [[gnu::always_inline]] static void disabled(int32_t a, int32_t b) { SHMTRACE_EVENT("off:event", a, b); }
  [[gnu::always_inline]] static void span(int32_t a) { SHMTRACE_SCOPE("bench:span", a); }
  [[gnu::always_inline]] static void string(const char* text) { SHMTRACE_EVENT("bench:string", text); }
  [[gnu::always_inline]] static void format(int32_t a, int32_t b) {
    SHMTRACE_PRINTF("bench:printf", "retry %d of %d", a, b);
  }
  [[gnu::noinline]] static void request(int32_t id) {
    static const char* paths[] = {"/", "/cart/items", "/search?q=walking+boots&page=2", "/static/logo.svg"};
    static const char* tables[] = {"users", "order_lines"};
    const char* path = paths[id % 4];
    SHMTRACE_SCOPE("bench:request", id, path);
    {
      const uint64_t bytes = 200 + id % 700;
      SHMTRACE_SCOPE("bench:parse", bytes);
    }
    for (const char* table : tables) {
      const int32_t rows = id % 50;
      SHMTRACE_SCOPE("bench:query", table);
      SHMTRACE_EVENT("bench:rows", rows);
    }
    const int32_t status = 200;
    SHMTRACE_COUNTER("bench:queued", id % 16);
    SHMTRACE_EVENT("bench:reply", id, status);
  }
  [[gnu::noinline]] static void hundred(int32_t a) { BENCH_HUNDRED(MARK); }
};

BENCH_SITE(Markers)

}  // namespace

int main() { return shmtrace::test::probe_main<Markers>(); }
