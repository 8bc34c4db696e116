// The names of a report's figures, as users type them.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "trace/model/histogram.h"

namespace shmtrace::ctl {

/// The figures that every row of the report has in JSON. A percentile is named like "p99.9".
inline constexpr std::array<const char*, 6> kUsualFigures = {"calls", "total", "self", "p50", "p99", "max"};

/// From text like "99.9". Throws std::invalid_argument.
trace::Percentile parse_percentile(std::string_view text);
/// Like "99.9".
std::string name_of(trace::Percentile percentile);

}  // namespace shmtrace::ctl
