// Words the warnings about async spans with no end.
#include "ctl/report/unpaired_spans.h"

#include <fmt/core.h>

#include "base/log.h"
#include "base/units.h"

namespace shmtrace::ctl {

void UnpairedSpans::warn(const trace::CallTree& tree) const {
  constexpr const char* kCauses[] = {
      "", "never ended", "not ended before the id was reused; the end of the later one is a guess",
      "open when events were lost"};
  for (const auto& [key, count] : counts_) {
    base::log_warning(fmt::format("{} of '{}' not counted: {}",
                                  base::count_of(count, "async span", "async spans"),
                                  tree.subject(key.first).name, kCauses[size_t(key.second)]));
  }
}

}  // namespace shmtrace::ctl
