// The rows of the sampling profiler.
#pragma once

#include <vector>

#include "test/bench/figure.h"

namespace shmtrace::test {

std::vector<Figure> profiled_sqlite();
std::vector<Figure> profiled_python();

}  // namespace shmtrace::test
