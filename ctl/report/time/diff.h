// Compares the rows of two runs, or of two sets of runs.
#pragma once

#include "base/rows.h"
#include "ctl/report/time/time_row.h"

namespace shmtrace::ctl {

/// One run that has, for each figure of each row, the median of the runs that have it.
RunFigures median_of(std::span<const RunFigures> runs, const Breakdown& breakdown);

/// Adds a row for each key in either run, but for events and counters only with `all`. Those whose `figure`
/// has changed most, either way, come first.
void write_diff(base::Rows& rows, const RunFigures& before, const RunFigures& after,
                const std::string& figure, const Breakdown& breakdown, bool all);

}  // namespace shmtrace::ctl
