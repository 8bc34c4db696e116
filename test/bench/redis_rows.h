// Sampled allocations in a real server.
#pragma once

#include "test/bench/figure.h"

namespace shmtrace::test {

std::vector<Figure> traced_server();
std::vector<Figure> sampled_heap();

}  // namespace shmtrace::test
