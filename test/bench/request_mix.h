// The size of the workload "requests": a server's mix of nested spans, strings and counters.
#pragma once

namespace shmtrace::test {

inline constexpr int kRequestThreads = 4;
inline constexpr int kEventsOfARequest = 12;

}  // namespace shmtrace::test
