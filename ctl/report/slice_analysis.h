// A base for analyses that need only each span and call, as it begins and ends.
#pragma once

#include "ctl/report/analysis.h"
#include "ctl/report/unpaired_spans.h"

namespace shmtrace::ctl {

class SliceAnalysis : public Analysis {
 public:
  void read(const ReportRequest& request) final;
  /// Warns of lost events, and says so if there was no slice.
  int finish() override;

 protected:
  /// Called when `tree` has just begun a slice. Returns that slice's tag.
  virtual uint64_t begin_slice() = 0;
  virtual void end_slice(const trace::CallTree::Slice& slice) = 0;

  trace::CallTree tree{[this](const trace::CallTree::Slice& slice) {
    if (!unpaired_.add(slice)) end_slice(slice);
  }};

 private:
  std::optional<trace::SelectedReader> reader_;
  UnpairedSpans unpaired_;
  uint64_t lost_ = 0;
  bool has_slices_ = false;
};

}  // namespace shmtrace::ctl
