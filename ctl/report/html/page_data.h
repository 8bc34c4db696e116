// A run as the page's script reads it. page/types.js describes the result.
#pragma once

#include "ctl/report/html/page_run.h"

namespace shmtrace::ctl::html {

/// Each part keeps its largest items, so that the result takes no more than `bytes` in the page.
base::Row data_of(PageRun& run, const Breakdown& breakdown, size_t most_spans, size_t bytes);

}  // namespace shmtrace::ctl::html
