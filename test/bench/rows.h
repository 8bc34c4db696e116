#pragma once

#include <vector>

#include "test/bench/figure.h"

namespace shmtrace::test {

struct Row {
  const char* name;
  std::vector<Figure> (*measure)();
};

const std::vector<Row>& all_rows();

}  // namespace shmtrace::test
