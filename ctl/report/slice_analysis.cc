// Reads a trace into a SliceAnalysis.
#include "ctl/report/slice_analysis.h"

#include <fmt/core.h>

namespace shmtrace::ctl {

void SliceAnalysis::read(const ReportRequest& request) {
  reader_.emplace(request.selection, trace::ReadOptions{.stalls_by_name_only = true});
  while (const trace::Record* record = reader_->next()) {
    if (const auto* gap = std::get_if<trace::Gap>(record)) {
      lost_ += gap->lost_samples() ? 0 : gap->count;
      tree.cut(*gap);
      continue;
    }
    const auto& event = std::get<trace::Event>(*record);
    if (const trace::CallTree::Slice* slice = tree.add(event)) end_slice(*slice);
    if (!trace::is_begin(event.type->kind)) continue;
    has_slices_ = true;
    tree.set_tag(begin_slice());
  }
  tree.finish();
}

int SliceAnalysis::finish() {
  if (!has_slices_)
    log_info(reader_->takes_everything() ? "the trace has no spans or functions"
                                         : "no span or function is selected");
  if (lost_ != 0)
    log_warning(fmt::format(
        "{}, so calls and times are too low, and what began before a gap is missing as a caller after it",
        events_lost(lost_)));
  unpaired_.warn(tree);
  return reader_->finish();
}

}  // namespace shmtrace::ctl
