#include "test/support/wait.h"

#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <stdexcept>
#include <string>

namespace shmtrace::test {

constexpr uint64_t kSecond = 1'000'000'000;

uint64_t now_ns() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return uint64_t(now.tv_sec) * kSecond + uint64_t(now.tv_nsec);
}

void wait_until(const std::function<bool()>& condition, std::string_view what, int seconds) {
  const uint64_t deadline = now_ns() + uint64_t(seconds) * kSecond;
  for (useconds_t pause = 100; !condition(); pause = std::min(2 * pause, 10'000U)) {
    if (now_ns() > deadline) throw std::runtime_error("timed out waiting for " + std::string(what));
    usleep(pause);
  }
}

}  // namespace shmtrace::test
