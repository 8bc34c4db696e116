#include "test/bench/probe.h"

namespace {

struct Markers {
  static void event(int32_t, int32_t) {}
  static void disabled(int32_t, int32_t) {}
  static void span(int32_t) {}
  static void string(const char*) {}
  static void format(int32_t, int32_t) {}
  static void hundred(int32_t) {}
};

BENCH_SITE(Markers)

}  // namespace

int main() { return shmtrace::test::probe_main<Markers>(); }
