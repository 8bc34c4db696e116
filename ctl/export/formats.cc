// Lists the export formats. Each line names a function in that format's folder.
#include "ctl/export/formats.h"

#define SHMTRACE_FORMATS(X) \
  X(perfetto_format)        \
  X(chrome_format)          \
  X(flamegraph_format)      \
  X(folded_format)          \
  X(pprof_format)           \
  X(lttng_format)           \
  X(spans_format)           \
  X(otlp_format)            \
  X(csv_format)

namespace shmtrace::ctl {

#define SHMTRACE_DECLARE_FORMAT(function) Format function();
SHMTRACE_FORMATS(SHMTRACE_DECLARE_FORMAT)

std::vector<Format> all_formats() {
#define SHMTRACE_MAKE_FORMAT(function) function(),
  return {SHMTRACE_FORMATS(SHMTRACE_MAKE_FORMAT)};
}

}  // namespace shmtrace::ctl
