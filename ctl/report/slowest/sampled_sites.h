// Sums the profiler's samples within one span or call: what it ran, or where it slept.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/rows.h"
#include "ctl/report/profile/sample_sums.h"

namespace shmtrace::ctl {

using SampledStacks = std::map<const trace::Stack*, SampleAmount>;

/// The samples with one innermost function, and one first caller in the program's own code.
struct SampledSite {
  SampleAmount amount;
  const trace::Stack* stack = nullptr;  ///< The heaviest of them.
  size_t own = 0;                       ///< The index of that caller there; 0 if there is none.

  const trace::FunctionInfo& innermost() const { return *stack->front(); }
  const trace::FunctionInfo& own_frame() const { return *(*stack)[own]; }
  /// Like "nanosleep <- wait_for_disk (db.c:31) <- query (2 samples)".
  std::string text() const;
  /// Adds `samples` and `stack`.
  base::Row& add_to(base::Row& row) const;
};

/// Heaviest first.
std::vector<SampledSite> sites_of_samples(const SampledStacks& stacks);

}  // namespace shmtrace::ctl
