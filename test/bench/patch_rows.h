// The rows for --patch, --probe and --usdt.
#pragma once

#include "test/bench/figure.h"

namespace shmtrace::test {

std::vector<Figure> patched_json();
std::vector<Figure> patch_planning();
std::vector<Figure> probe_hits();

}  // namespace shmtrace::test
