// Refuses a URL as an output, and says what to do instead.
#include "shm/view/output_path.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <stdexcept>

namespace shmtrace::shm {

void refuse_url(std::string_view output) {
  const std::string_view scheme = output.substr(0, output.find("://"));
  const auto suits_scheme = [](unsigned char c) { return std::isalnum(c) != 0 || c == '+' || c == '-'; };
  if (scheme.empty() || scheme.size() == output.size() || !std::ranges::all_of(scheme, suits_scheme)) return;
  throw std::invalid_argument(fmt::format(
      "the output '{}' is a URL; give {}", output,
      scheme == "file"
          ? "the path alone"
          : "a local path. To send a trace elsewhere, have each chunk copied, as in: shmtrace "
            "create NAME -o DIR "
            "--rotate-every 1min --on-chunk 'rsync -a \"$SHMTRACE_TRACE\" HOST:traces/$SHMTRACE_TRACE_ID/'"));
}

}  // namespace shmtrace::shm
