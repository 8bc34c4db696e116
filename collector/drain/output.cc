// Removes or protects the trace that an output directory already holds.
#include "collector/drain/output.h"

#include <fmt/core.h>

#include <stdexcept>

#include "shm/view/output_path.h"
#include "trace/ctf/trace_directory.h"

namespace shmtrace::collector {

void clear_output(const std::string& directory, bool force) {
  shm::refuse_url(directory);
  if (force) return trace::remove_trace(directory);
  if (!trace::holds_trace(directory)) return;
  // If a writer has the trace, this throws a better message: --force would not help.
  const trace::File lock = trace::lock_trace(directory);
  throw std::runtime_error(fmt::format(
      "'{}' already holds a trace; replace it with --force, or choose another directory", directory));
}

}  // namespace shmtrace::collector
