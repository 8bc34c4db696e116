// Waiting on conditions.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace shmtrace::test {

/// How long any wait lasts before it fails the test. Only a hang should reach it.
inline constexpr int kDeadlineSeconds = 60;

/// CLOCK_MONOTONIC in nanoseconds, the clock of traces.
uint64_t now_ns();

/// Polls `condition` until it holds. Past the deadline it throws "timed out waiting for `what`".
void wait_until(const std::function<bool()>& condition, std::string_view what = "a condition",
                int seconds = kDeadlineSeconds);

}  // namespace shmtrace::test
