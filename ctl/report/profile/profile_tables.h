// The tables of `report --profile`.
#pragma once

#include <string>

#include "base/rows.h"
#include "ctl/report/profile/sample_sums.h"

namespace shmtrace::ctl {

/// `order` is "self", "total" or "name", here and for a comparison.
void write_sampled_functions(base::Rows& rows, const SampleSums& sums, const std::string& order);
void write_sampled_diff(base::Rows& rows, const SampleSums& before, const SampleSums& after,
                        const std::string& order);
/// Both log a warning if they cannot do as asked.
void write_sampled_tree(base::Rows& rows, const SampleSums& sums);
void write_sampled_callers(base::Rows& rows, const SampleSums& sums, const std::string& pattern);

}  // namespace shmtrace::ctl
