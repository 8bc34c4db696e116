// Lists the analyses. Each line names a function in that analysis's folder.
#include "ctl/report/analyses.h"

#define SHMTRACE_ANALYSES(X) \
  X(heap_analysis)           \
  X(lock_analysis)           \
  X(sched_analysis)          \
  X(profile_analysis)        \
  X(slowest_analysis)        \
  X(tree_analysis)           \
  X(callers_analysis)        \
  X(html_analysis)           \
  X(time_analysis)

namespace shmtrace::ctl {

#define SHMTRACE_DECLARE_ANALYSIS(function) std::unique_ptr<Analysis> function();
SHMTRACE_ANALYSES(SHMTRACE_DECLARE_ANALYSIS)

std::vector<std::unique_ptr<Analysis>> all_analyses() {
  std::vector<std::unique_ptr<Analysis>> analyses;
#define SHMTRACE_MAKE_ANALYSIS(function) analyses.push_back(function());
  SHMTRACE_ANALYSES(SHMTRACE_MAKE_ANALYSIS)
  return analyses;
}

}  // namespace shmtrace::ctl
