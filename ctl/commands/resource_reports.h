// report --malloc, --locks and --sched. Each writes its output and returns the exit status.
#pragma once

#include "trace/query/selection.h"

namespace shmtrace::ctl {

struct ResourceRequest {
  const trace::Selection& selection;
  bool json;
  uint64_t top;  ///< UINT64_MAX if it was not given.

  /// How many rows a table gets. JSON has them all unless --top says otherwise.
  size_t rows(size_t usual) const { return json || top != UINT64_MAX ? top : usual; }
};

int report_malloc(const ResourceRequest& request);
int report_locks(const ResourceRequest& request);
int report_sched(const ResourceRequest& request);

}  // namespace shmtrace::ctl
