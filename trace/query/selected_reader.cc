// Joins a Feed to a Selector, and logs what they found amiss.
#include "trace/query/selected_reader.h"

#include <fmt/core.h>

#include "base/log.h"
#include "base/words.h"
#include "trace/query/selector.h"

namespace shmtrace::trace {

SelectedReader::SelectedReader(const Selection& selection, const ReadOptions& options)
    : feed_(selection.directories, options),
      drops_stalls_(options.stalls_by_name_only && !selection.names_stalls()) {
  if (!selection.takes_everything()) {
    selector_ = std::make_unique<Selector>(selection, feed_, options.clip);
  } else if (!feed_.follows() && ReadAhead::has_second_core()) {
    ahead_ = std::make_unique<ReadAhead>(feed_);
  }
}

SelectedReader::~SelectedReader() = default;

const Record* SelectedReader::next_selected() { return selector_->next(); }

bool SelectedReader::is_selected_as_context() const { return selector_->is_context(); }

uint64_t SelectedReader::end_time(uint64_t last_record) const {
  return selector_ != nullptr ? std::max(last_record, selector_->reached()) : last_record;
}

uint32_t SelectedReader::recording() const {
  return selector_ != nullptr ? selector_->recording() : feed_recording();
}

const Feed& SelectedReader::stopped_feed() const {
  if (ahead_ != nullptr) ahead_->stop();
  return feed_;
}

std::set<std::string> SelectedReader::hosts() const {
  std::set<std::string> hosts;
  for (uint32_t i = 0; i < feed_.reader().recording_count(); ++i) hosts.insert(feed_.reader().info(i).host);
  return hosts;
}

int SelectedReader::finish() {
  if (selector_ != nullptr) {
    for (const std::string& miss : selector_->misses()) base::log_warning(miss);
  }
  for (const std::string& overlap : stopped_feed().overlaps().warnings()) base::log_warning(overlap);
  if (feed_.reader().saw_fibers())
    base::log_warning("traced functions ran on fibers, so their callers and durations may be wrong");
  if (!unpatched().empty()) {
    base::log_info(
        fmt::format("calls of {} are missing, as they could not be patched; 'shmtrace print -e {}' says why",
                    base::few_of({unpatched().begin(), unpatched().end()}), shm::names::kUnpatched));
  }
  const std::vector<std::string>& warnings = feed_.reader().warnings();
  for (const std::string& warning : warnings) base::log_warning(warning);
  return warnings.empty() ? 0 : 1;
}

}  // namespace shmtrace::trace
