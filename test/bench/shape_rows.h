// Rows for the shapes that real programs have: a request's mix, thread pools, two sessions, a cold ring, a
// real-time loop.
#pragma once

#include "test/bench/figure.h"

namespace shmtrace::test {

std::vector<Figure> request_mix();
std::vector<Figure> thread_pools();
std::vector<Figure> two_sessions();
std::vector<Figure> no_counter();
std::vector<Figure> fresh_ring();
std::vector<Figure> real_time();

}  // namespace shmtrace::test
