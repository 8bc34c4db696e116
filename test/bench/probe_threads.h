// The probes' workloads that run beside other threads.
#pragma once

#include <sys/mman.h>

#include <atomic>

#include "test/bench/probe_timing.h"
#include "test/support/undisturbed.h"

namespace shmtrace::test {

inline pthread_t start_thread(void* (*body)(void*), void* argument = nullptr) {
  pthread_t thread{};
  require(pthread_create(&thread, nullptr, body, argument) == 0, "cannot start a thread");
  return thread;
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
  for (int32_t i = 0; i < count; ++i) start_thread(first_event), sem_wait(&done);
  return total / count;
}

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
    share.thread = start_thread(work, &share);
  }
  double total = 0;
  for (Share& share : shares) pthread_join(share.thread, nullptr), total += share.ns;
  return total / kThreads;
}

// Enough for a thread to reach the largest size of sub-buffer.
inline constexpr int32_t kEventsOfAPoolThread = 3000;

// Runs that many threads, one after another. Each emits for a moment, and then ends or stays idle for good.
template <auto Body, bool kStay>
double run_pool_threads(int32_t count) {
  static sem_t done;
  const auto work = [](void*) -> void* {
    cpu_ns_each<Body>(kEventsOfAPoolThread);
    sem_post(&done);
    while (kStay) pause();
    return nullptr;
  };
  sem_init(&done, 0, 0);
  for (int32_t i = 0; i < count; ++i) {
    const pthread_t thread = start_thread(work);
    sem_wait(&done);
    if (!kStay) pthread_join(thread, nullptr);
  }
  return 0;
}

// The page faults in that many events after a thread's first. It leaves their system calls in
// `trapped_calls`.
template <auto Body>
double faults_in(int32_t count) {
  static int answers[2];
  static int silent[2];
  const auto work = [](void* argument) -> void* {
    const int32_t events = *static_cast<int32_t*>(argument);
    Body(0);
    require(trap_system_calls() != 0, "cannot set a seccomp filter");
    page_faults();  // Its own first call may fault.
    long faults = page_faults();
    for (int32_t i = 1; i < events; ++i) Body(i);
    faults = page_faults() - faults;
    require(write(answers[1], &faults, sizeof faults) == sizeof faults, "cannot answer");
    // Ending would take system calls, so it waits for a byte that never comes.
    for (char byte = 0;;) require(read(silent[0], &byte, 1) != 0, "the pipe was closed");
  };
  require(pipe(answers) == 0 && pipe(silent) == 0, "cannot make pipes");
  start_thread(work, &count);
  long faults = 0;
  require(read(answers[0], &faults, sizeof faults) == sizeof faults, "no answer");
  return static_cast<double>(faults);
}

inline constexpr int32_t kEventsInACycle = 20;

// The slowest event of that many cycles at 1 kHz, while another thread maps and unmaps 64 MiB.
template <auto Body>
double worst_beside_mapper(int32_t cycles) {
  static std::atomic<bool> stop;
  const auto map_and_unmap = [](void*) -> void* {
    constexpr size_t kSize = size_t{64} << 20;
    while (!stop) {
      munmap(mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
             kSize);
      usleep(20'000);
    }
    return nullptr;
  };
  stop = false;
  Body(0);
  const pthread_t mapper = start_thread(map_and_unmap);
  double worst = 0;
  for (int32_t i = 0; i < cycles * kEventsInACycle; ++i) {
    if (i % kEventsInACycle == 0) usleep(1000);
    const double start = now_ns(CLOCK_MONOTONIC);
    Body(i);
    worst = std::max(worst, now_ns(CLOCK_MONOTONIC) - start);
  }
  stop = true;
  pthread_join(mapper, nullptr);
  return worst;
}

}  // namespace shmtrace::test
