#pragma once

// A probe is the program that the benchmark traces. The workloads are written once, here, and each probe
// supplies its tracer's markers. It reads lines of "WORKLOAD COUNT" and answers each with "NS EVENTS": the
// cost of one iteration, and how many events it gave to markers of the group `bench`.

#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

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

inline void read_counter() {
#if defined(__x86_64__)
  asm volatile("rdtsc" : : : "rax", "rdx");
#else
  asm volatile("mrs x9, cntvct_el0" : : : "x9");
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
  const Workload workloads[] = {
      {"counter", cpu_ns_each<[](int32_t) { read_counter(); }>, 0},
      {"event", cpu_ns_each<[](int32_t i) { Markers::event(i, i + 1); }>, 1},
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
