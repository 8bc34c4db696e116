// The table of export formats.
#pragma once

#include "ctl/export/format.h"

namespace shmtrace::ctl {

/// In the order of the help.
std::vector<Format> all_formats();

}  // namespace shmtrace::ctl
