// Reads the output of an earlier `report --json`, to compare a trace with it.
#pragma once

#include "ctl/report/time/time_row.h"

namespace shmtrace::ctl {

/// Whether a path names a file or a pipe, and so not a trace.
bool is_saved_report(const std::string& path);
/// Throws, naming the line, if the file holds anything else.
RunFigures read_saved_report(const std::string& path);

}  // namespace shmtrace::ctl
