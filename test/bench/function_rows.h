#pragma once

#include <vector>

#include "test/bench/figure.h"

namespace shmtrace::test {

std::vector<Figure> empty_function();
std::vector<Figure> stb_functions();
std::vector<Figure> gtest_functions();
std::vector<Figure> filtered_functions();
std::vector<Figure> function_report();

}  // namespace shmtrace::test
