#include "ctl/select/selected_reader.h"

#include "collector/cli/log.h"
#include "ctl/select/selector.h"

namespace shmtrace::ctl {

SelectedReader::SelectedReader(const Selection& selection) : reader_(selection.directories) {
  if (!selection.takes_everything()) selector_ = std::make_unique<Selector>(selection, reader_);
}

SelectedReader::~SelectedReader() = default;

const collector::Record* SelectedReader::next_selected() { return selector_->next(); }

bool SelectedReader::is_context() const { return selector_ != nullptr && selector_->is_context(); }

const collector::TraceInfo& SelectedReader::info() const {
  return selector_ != nullptr ? selector_->info() : reader_.info();
}

uint32_t SelectedReader::source() const {
  const collector::TraceInfo& trace = info();
  return sources_.try_emplace({trace.host, trace.session, trace.clock_offset_ns}, sources_.size())
      .first->second;
}

int SelectedReader::finish() {
  if (selector_ != nullptr) {
    for (const std::string& miss : selector_->misses()) collector::log_warning(miss);
  }
  for (const std::string& warning : warnings()) collector::log_warning(warning);
  return warnings().empty() ? 0 : 1;
}

}  // namespace shmtrace::ctl
