// Times many short slices of arithmetic on every core at once. Whatever takes a core away, be it another
// process or the host of a virtual machine, makes some slices longer, while the shortest stays as it is.

#include "test/bench/noise.h"

#include <algorithm>
#include <cstdint>
#include <future>
#include <thread>
#include <vector>

#include "test/bench/process.h"

namespace shmtrace::test {
namespace {

double slowdown_of_this_thread() {
  constexpr double kSpanMs = 100;
  constexpr int kStepsInSlice = 100'000;
  const double began = now_ms();
  double last = began;
  double shortest = kSpanMs;
  int slices = 0;
  for (uint64_t value = 1; last - began < kSpanMs; ++slices) {
    for (int step = 0; step < kStepsInSlice; ++step) {
      value *= value + 1;
      asm volatile("" : "+r"(value));
    }
    const double now = now_ms();
    shortest = std::min(shortest, now - last);
    last = now;
  }
  return (last - began) / slices / shortest;
}

}  // namespace

double machine_slowdown() {
  std::vector<std::future<double>> cores(std::thread::hardware_concurrency());
  for (auto& core : cores) core = std::async(std::launch::async, slowdown_of_this_thread);
  double worst = 1;
  for (auto& core : cores) worst = std::max(worst, core.get());
  return worst;
}

}  // namespace shmtrace::test
