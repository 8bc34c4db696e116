// Words the warnings about async spans with no end, and about spans of coroutines.
#include "ctl/report/unpaired_spans.h"

#include <fmt/core.h>

#include "base/log.h"
#include "base/printable.h"
#include "base/units.h"

namespace shmtrace::ctl {

[[gnu::noinline]] void UnpairedSpans::count(const trace::CallTree::Slice& slice) {
  ++counts_[{slice.subject, slice.unpaired}];
}

void UnpairedSpans::warn_of_ids(const trace::CallTree& tree) const {
  constexpr const char* kCauses[] = {"", "never ended",
                                     "the id was reused before its end, so it is unknown which end is whose",
                                     "open when events were lost"};
  for (const auto& [key, count] : counts_) {
    base::log_warning(
        fmt::format("{} of '{}' not counted: {}", base::count_of(count, "async span", "async spans"),
                    base::printable(tree.subject(key.first).name), kCauses[size_t(key.second)]));
  }
}

void UnpairedSpans::warn(const trace::CallTree& tree) const {
  warn_of_ids(tree);
  warn_of_coroutines(tree);
}

void warn_of_coroutines(const trace::CallTree& tree) {
  if (tree.suspended().empty()) return;
  const size_t others = tree.suspended().size() - 1;
  base::log_warning(fmt::format(
      "spans of '{}'{} were suspended, as in coroutines; their durations are true, but their self times and "
      "what "
      "seems to be inside them take in whatever else their threads did meanwhile",
      base::printable(tree.subject(*tree.suspended().begin()).name),
      others == 0 ? "" : fmt::format(" and of {}", base::count_of(others, "more name", "more names"))));
}

}  // namespace shmtrace::ctl
