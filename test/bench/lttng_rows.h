// The rows for what users of LTTng bring with them: prebuilt tracepoints, and the CPU's number.
#pragma once

#include "test/bench/figure.h"

namespace shmtrace::test {

std::vector<Figure> prebuilt_tracepoint();
std::vector<Figure> cpu_context();

}  // namespace shmtrace::test
