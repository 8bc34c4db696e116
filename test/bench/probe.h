#pragma once

// A probe is the program that the benchmark traces. The workloads are written once, here, and each probe
// supplies its tracer's markers. It reads lines of "WORKLOAD COUNT" and answers each with "NS EVENTS": the
// cost of one iteration, and how many events it gave to markers of the group `bench`.

#include "test/bench/probe_threads.h"
#include "test/bench/probe_timing.h"
#include "test/bench/request_mix.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the linker's names.
extern "C" const char __start_bench_site[], __stop_bench_site[];

// A function with one marker in it, alone in its section.
#define BENCH_SITE(Markers) \
  [[gnu::used, gnu::section("bench_site")]] void bench_site(int32_t a, int32_t b) { Markers::event(a, b); }

namespace shmtrace::test {

// Emits that many events in each millisecond, or as many as it can, for five seconds. Returns events per
// microsecond.
template <auto Body>
double paced(int32_t per_ms) {
  constexpr double kLengthNs = 5e9;
  const double start = now_ns(CLOCK_MONOTONIC);
  double ms = 0;
  for (double elapsed = 0; (elapsed = now_ns(CLOCK_MONOTONIC) - start) < kLengthNs;) {
    if (ms * 1e6 <= elapsed) cpu_ns_each<Body>(per_ms), ++ms;
  }
  return ms * per_ms / (now_ns(CLOCK_MONOTONIC) - start) * 1e3;
}

inline void allocate_and_free(int32_t /*unused*/) {
  void* block = std::malloc(64);
  asm volatile("" : : "r"(block) : "memory");
  std::free(block);
}

// Until the child is reaped, so that its share of the work counts too.
inline double fork_ns(int32_t count) {
  const double start = now_ns(CLOCK_MONOTONIC);
  for (int32_t i = 0; i < count; ++i) {
    const pid_t child = fork();
    if (child == 0) _exit(0);
    int status = 0;
    require(child > 0 && waitpid(child, &status, 0) == child && status == 0, "a fork child failed");
  }
  return (now_ns(CLOCK_MONOTONIC) - start) / count;
}

// Hides the text from the compiler, which would otherwise work out its length.
inline const char* text_of_32_bytes() {
  const char* text = "0123456789abcdefghijklmnopqrstuv";
  asm("" : "+r"(text));
  return text;
}

inline const char* text_of_100_bytes() {
  const char* text =
      "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMN0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMN";
  asm("" : "+r"(text));
  return text;
}

// Only shmtrace's probe has this workload; its peer is the bare counter read.
template <typename Markers>
void serve_request(int32_t id) {
  if constexpr (requires { Markers::request(id); }) Markers::request(id);
}

template <typename Markers>
int probe_main() {
  struct Workload {
    const char* name;
    double (*run)(int32_t count);
    long events_each;
  };
  constexpr auto kEvent = [](int32_t i) { Markers::event(i, i + 1); };
  constexpr auto kText = [](int32_t) { Markers::string(text_of_100_bytes()); };
  const Workload workloads[] = {
      {"counter",
       cpu_ns_each<[](int32_t) { asm volatile(""
                                              :
                                              : "r"(static_cast<uint32_t>(read_counter()))); }>, 0},
      {"clock", cpu_ns_each<[](int32_t) {
         timespec time;
         clock_gettime(CLOCK_MONOTONIC, &time);
       }>,
       0},
      {"event", cpu_ns_each<kEvent>, 1},
      {"one-thread", threads_ns_each<1, kEvent>, 1},
      {"two-threads", threads_ns_each<2, kEvent>, 2},
      {"requests", threads_ns_each<kRequestThreads, serve_request<Markers>>,
       long{kRequestThreads} * kEventsOfARequest},
      {"busy-threads", threads_ns_each<64, kEvent>, 64},
      {"idle-threads", run_pool_threads<kEvent, true>, kEventsOfAPoolThread},
      {"ended-threads", run_pool_threads<kEvent, false>, kEventsOfAPoolThread},
      {"faults", faults_in<kEvent>, 1},
      {"system-calls", [](int32_t) { return static_cast<double>(trapped_calls); }, 0},
      {"beside-mapper", worst_beside_mapper<kText>, kEventsInACycle},
      {"paced", paced<kEvent>, 0},
      {"latencies", Latencies::measure<kEvent>, 1},
      {"text-latencies", Latencies::measure<kText>, 1},
      {"latency-at", Latencies::at, 0},
      {"malloc", cpu_ns_each<allocate_and_free>, 0},
      {"site-size", [](int32_t) { return static_cast<double>(__stop_bench_site - __start_bench_site); }, 0},
      {"disabled", cpu_ns_each<[](int32_t i) { Markers::disabled(i, i + 1); }>, 0},
      {"span", cpu_ns_each<[](int32_t i) { Markers::span(i); }>, 2},
      {"command", cpu_ns_each<[](int32_t i) { Markers::span(i % 20); }>, 2},
      {"string", cpu_ns_each<[](int32_t) { Markers::string(text_of_32_bytes()); }>, 1},
      {"printf", cpu_ns_each<[](int32_t i) { Markers::format(i, i + 1); }>, 1},
      {"markers", cpu_ns_each<[](int32_t i) { Markers::hundred(i); }>, 100},
      {"first-event", first_event_ns<Markers>, 1},
      {"fork", fork_ns, 0},
  };

  for (char line[64]; std::fgets(line, sizeof line, stdin) != nullptr;) {
    char* space = std::strchr(line, ' ');
    require(space != nullptr, "expected WORKLOAD COUNT");
    *space = '\0';
    const auto count = static_cast<int32_t>(std::strtol(space + 1, nullptr, 10));
    const Workload* chosen = nullptr;
    for (const Workload& workload : workloads) {
      if (std::strcmp(workload.name, line) == 0) chosen = &workload;
    }
    require(chosen != nullptr && count > 0, "unknown workload, or a bad count");
    std::printf("%f %ld\n", chosen->run(count), chosen->events_each * count);
    std::fflush(stdout);
  }
  return 0;
}

}  // namespace shmtrace::test

// Expands to 100 statements, MARK("00") to MARK("99").
#define BENCH_TEN(MARK, tens) \
  MARK(tens "0");             \
  MARK(tens "1");             \
  MARK(tens "2");             \
  MARK(tens "3");             \
  MARK(tens "4");             \
  MARK(tens "5");             \
  MARK(tens "6");             \
  MARK(tens "7");             \
  MARK(tens "8");             \
  MARK(tens "9")
#define BENCH_HUNDRED(MARK) \
  BENCH_TEN(MARK, "0");     \
  BENCH_TEN(MARK, "1");     \
  BENCH_TEN(MARK, "2");     \
  BENCH_TEN(MARK, "3");     \
  BENCH_TEN(MARK, "4");     \
  BENCH_TEN(MARK, "5");     \
  BENCH_TEN(MARK, "6");     \
  BENCH_TEN(MARK, "7");     \
  BENCH_TEN(MARK, "8");     \
  BENCH_TEN(MARK, "9")
