// Applies a Selection to a reader's records.
#pragma once

#include "collector/trace/trace_reader.h"
#include "ctl/select/criteria.h"

namespace shmtrace::ctl {

class Selector {
 public:
  Selector(const Selection& selection, collector::TraceReader& reader)
      : criteria_(selection), reader_(reader) {}

  const collector::Record* next() {
    while (const collector::Record* record = reader_.next()) {
      is_context_ = false;
      const auto* event = std::get_if<collector::Event>(record);
      if (event == nullptr) return record;
      if (!criteria_.has_process(event->origin)) continue;
      const Criteria::Verdict& verdict = criteria_.verdict(*event->type);
      if (verdict.is_note) criteria_.learn(*event);
      is_context_ = !criteria_.has_thread(event->origin) || !criteria_.passes_filter(*event, verdict);
      if (!is_context_ || verdict.is_note) return record;
    }
    return nullptr;
  }
  bool is_context() const { return is_context_; }
  const collector::TraceInfo& info() const { return reader_.info(); }
  std::vector<std::string> misses() const { return criteria_.misses(); }

 private:
  Criteria criteria_;
  collector::TraceReader& reader_;
  bool is_context_ = false;
};

}  // namespace shmtrace::ctl
