// The values of --from and --to.
#pragma once

#include <cstdint>
#include <string>

#include "trace/ctf/trace_reader.h"

namespace shmtrace::trace {

/// A time on the reader's clock. Throws std::invalid_argument, naming `option`.
///
///   1.5s                     after the first record
///   -2s                      before the last
///   5136.206134399           seconds, as text shows them
///   5136206134399            nanoseconds, as JSON has them: a whole number from 10^9 up
///   2026-03-01T09:30:00.5Z   a date, which without a zone is local
uint64_t parse_moment(const std::string& option, const std::string& text, TraceReader& reader);

/// As `print` shows it.
std::string format_moment(uint64_t time);

}  // namespace shmtrace::trace
