#pragma once

#include "test/bench/figure.h"

namespace shmtrace::test {

std::vector<Figure> lossless_rate();
std::vector<Figure> reading();
std::vector<Figure> exports();
std::vector<Figure> answers();
std::vector<Figure> sharing();
std::vector<Figure> seeking();

}  // namespace shmtrace::test
