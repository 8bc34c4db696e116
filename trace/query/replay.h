// Reads a trace and describes it to a Visitor.
#pragma once

#include <functional>

#include "trace/query/selected_reader.h"
#include "trace/query/visitor.h"

namespace shmtrace::trace {

struct ReplayTotals {
  uint64_t events = 0;  ///< The program's own, as `record` counts them.
  uint64_t lost = 0;
};

/// Reads to the end. The totals leave out the records for which `is_uncounted`, if given, is true.
ReplayTotals replay(SelectedReader& reader, Visitor& visitor,
                    const std::function<bool()>& is_uncounted = nullptr);

}  // namespace shmtrace::trace
