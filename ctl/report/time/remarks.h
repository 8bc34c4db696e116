// The warnings and advice that follow the report of spans and functions.
#pragma once

#include "ctl/report/time/time_report.h"

namespace shmtrace::ctl {

// `trace` is what the messages call the trace, such as "the trace" or "'before'".

void tell_of_no_rows(const TimeReport& report, const trace::Selection& selection, const std::string& trace);
void tell_of_lone_ends(const std::vector<LoneEnds::Finding>& findings, const std::string& trace);
/// Tells of ends with no beginning, and of lost events.
void warn_of_shortfalls(const TimeReport& report, const std::string& trace);
/// If a few tiny functions make most of a large trace's events, gives the options that would drop them.
void suggest_hiding(const TimeReport& report);

}  // namespace shmtrace::ctl
