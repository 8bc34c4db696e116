// Parses the text that babeltrace2 prints.
#pragma once

#include <cstdint>
#include <string_view>

#include "test/support/trace.h"

namespace shmtrace::test {

/// `out` is babeltrace2's standard output with the options that read_trace() gives it.
TraceEvents parse_events(std::string_view out);

/// `clock_offset` is what the trace's clock adds to CLOCK_MONOTONIC, in nanoseconds.
Loss parse_loss(std::string_view warning, int64_t clock_offset);

}  // namespace shmtrace::test
