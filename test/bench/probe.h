#pragma once

// A probe is the program that the benchmark traces. The workloads are written once, here, and each probe
// supplies its tracer's markers. It reads lines of "WORKLOAD COUNT" and answers each with "NS EVENTS": the
// cost of one iteration, and how many events it gave to markers of the group `bench`.

#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <utility>

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the linker's names.
extern "C" const char __start_bench_site[], __stop_bench_site[];

// A function with one marker in it, alone in its section.
#define BENCH_SITE(Markers) \
  [[gnu::used, gnu::section("bench_site")]] void bench_site(int32_t a, int32_t b) { Markers::event(a, b); }

namespace shmtrace::test {

inline double now_ns(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) * 1e9 + static_cast<double>(time.tv_nsec);
}

inline void require(bool ok, const char* what) {
  if (ok) return;
  std::fprintf(stderr, "probe: %s\n", what);
  _exit(1);
}

inline uint64_t read_counter() {
#if defined(__x86_64__)
  return __builtin_ia32_rdtsc();
#else
  uint64_t ticks = 0;
  asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
#endif
}

// The barrier makes each iteration load its flag anew; unrolling keeps the loop's own cost out of the figure.
template <auto Body>
[[gnu::noinline, gnu::flatten]] double cpu_ns_each(int32_t count) {
  const double start = now_ns(CLOCK_THREAD_CPUTIME_ID);
  const auto once = [](int32_t i) __attribute__((always_inline)) {
    Body(i);
    asm volatile("" : : : "memory");
  };
  int32_t i = 0;
  for (; i + 4 <= count; i += 4) once(i), once(i + 1), once(i + 2), once(i + 3);
  for (; i < count; ++i) once(i);
  return (now_ns(CLOCK_THREAD_CPUTIME_ID) - start) / count;
}

// The threads never end, so none inherits memory that an earlier one has paid for.
template <typename Markers>
double first_event_ns(int32_t count) {
  static sem_t done;
  static double total;
  const auto first_event = [](void*) -> void* {
    const double start = now_ns(CLOCK_MONOTONIC);
    Markers::event(0, 1);
    total += now_ns(CLOCK_MONOTONIC) - start;
    sem_post(&done);
    for (;;) pause();
  };
  sem_init(&done, 0, 0);
  total = 0;
  for (int32_t i = 0; i < count; ++i) {
    pthread_t thread{};
    require(pthread_create(&thread, nullptr, first_event, nullptr) == 0, "cannot start a thread");
    sem_wait(&done);
  }
  return total / count;
}

// The times between readings of the counter that have one event between them, sorted.
struct Latencies {
  static constexpr int32_t kMost = 1'000'000;
  static inline uint32_t ticks[kMost];
  static inline int32_t count;
  static inline double ns_per_tick;

  template <typename Markers>
  static double measure(int32_t wanted) {
    count = std::min(wanted, kMost);
    std::fill_n(ticks, count, 0);
    const double start = now_ns(CLOCK_MONOTONIC);
    const uint64_t first = read_counter();
    uint64_t last = first;
    for (int32_t i = 0; i < count; ++i) {
      Markers::event(i, i + 1);
      const uint64_t now = read_counter();
      ticks[i] = static_cast<uint32_t>(now - std::exchange(last, now));
    }
    ns_per_tick = (now_ns(CLOCK_MONOTONIC) - start) / static_cast<double>(last - first);
    std::sort(ticks, ticks + count);
    return at(500);
  }

  static double at(int32_t per_thousand) {
    const int64_t rank = (count - 1) * int64_t{per_thousand} / 1000;
    return ticks[rank] * ns_per_tick;
  }
};

// The mean over the threads of each one's own CPU time.
template <int kThreads, auto Body>
double threads_ns_each(int32_t count) {
  static pthread_barrier_t all_there;
  struct Share {
    pthread_t thread;
    int32_t count;
    double ns;
  } shares[kThreads];
  const auto work = [](void* argument) -> void* {
    auto& share = *static_cast<Share*>(argument);
    pthread_barrier_wait(&all_there);
    share.ns = cpu_ns_each<Body>(share.count);
    return nullptr;
  };
  pthread_barrier_init(&all_there, nullptr, kThreads);
  for (Share& share : shares) {
    share.count = count;
    require(pthread_create(&share.thread, nullptr, work, &share) == 0, "cannot start a thread");
  }
  double total = 0;
  for (Share& share : shares) pthread_join(share.thread, nullptr), total += share.ns;
  return total / kThreads;
}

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

template <typename Markers>
int probe_main() {
  struct Workload {
    const char* name;
    double (*run)(int32_t count);
    long events_each;
  };
  constexpr auto kEvent = [](int32_t i) { Markers::event(i, i + 1); };
  const Workload workloads[] = {
      {"counter",
       cpu_ns_each<[](int32_t) { asm volatile(""
                                              :
                                              : "r"(static_cast<uint32_t>(read_counter()))); }>, 0},
      {"event", cpu_ns_each<kEvent>, 1},
      {"one-thread", threads_ns_each<1, kEvent>, 1},
      {"two-threads", threads_ns_each<2, kEvent>, 2},
      {"paced", paced<kEvent>, 0},
      {"latencies", Latencies::measure<Markers>, 1},
      {"latency-at", Latencies::at, 0},
      {"malloc", cpu_ns_each<allocate_and_free>, 0},
      {"site-size", [](int32_t) { return static_cast<double>(__stop_bench_site - __start_bench_site); }, 0},
      {"disabled", cpu_ns_each<[](int32_t i) { Markers::disabled(i, i + 1); }>, 0},
      {"span", cpu_ns_each<[](int32_t i) { Markers::span(i); }>, 2},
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
