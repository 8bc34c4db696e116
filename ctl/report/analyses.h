// The table of analyses.
#pragma once

#include <memory>

#include "ctl/report/analysis.h"

namespace shmtrace::ctl {

/// In the order of the help.
std::vector<std::unique_ptr<Analysis>> all_analyses();

}  // namespace shmtrace::ctl
