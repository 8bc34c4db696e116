#pragma once

#include <vector>

#include "test/bench/figure.h"

namespace shmtrace::test {

struct Row {
  const char* name;
  std::vector<Figure> (*measure)();
  bool is_default = true;  ///< Together, the default rows must take under ten minutes.
};

const std::vector<Row>& all_rows();

}  // namespace shmtrace::test
