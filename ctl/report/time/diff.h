// Compares the spans and functions of two runs.
#pragma once

#include "base/rows.h"
#include "ctl/report/time/time_row.h"

namespace shmtrace::ctl {

/// Adds a row for each name in either run. Those whose `figure` has changed most, either way, come first.
void write_diff(base::Rows& rows, const std::vector<TimeRow>& before, const std::vector<TimeRow>& after,
                const std::string& figure);

}  // namespace shmtrace::ctl
