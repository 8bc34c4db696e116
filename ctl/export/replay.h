// Tells an exporter a trace, in the terms of exporter.h.
#pragma once

#include "ctl/export/exporter.h"
#include "trace/query/selected_reader.h"

namespace shmtrace::ctl {

struct ReplayTotals {
  uint64_t events = 0;  ///< Without our own notes and stalls, as `record` counts them.
  uint64_t lost = 0;
};

/// Tells the exporter all that the reader has. Its finish() is left to the caller.
ReplayTotals replay(trace::SelectedReader& reader, Exporter& exporter);

}  // namespace shmtrace::ctl
