#pragma once

#include "test/bench/figure.h"

namespace shmtrace::test {

std::vector<Figure> malloc_calls();
std::vector<Figure> malloc_program();

}  // namespace shmtrace::test
