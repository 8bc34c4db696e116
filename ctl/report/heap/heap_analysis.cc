// report --malloc: its options, and the reading of one run or of two.
#include <deque>
#include <stdexcept>

#include "ctl/report/analysis.h"
#include "ctl/report/heap/heap_tables.h"
#include "trace/query/resources.h"

namespace shmtrace::ctl {
namespace {

class HeapAnalysis final : public Analysis {
 public:
  Definition define(base::Command& command) override {
    command.example("shmtrace report --malloc trace");
    command.example("shmtrace report --malloc --growth --skip 'x*alloc' trace");
    return {"--malloc",
            command.flag("--malloc", is_chosen_,
                         "Each process's leaks with their call stacks, its peak heap and its busiest sites."),
            {command.flag(
                 "--growth", of_growth_,
                 "With --malloc: how each site's live bytes changed over the second half of the selection."),
             command.option(
                 "--skip", "GLOB", skipped_,
                 "With --malloc: functions that only wrap the allocator, so that their callers are the "
                 "sites.")},
            true};
  }

  void read(const ReportRequest& request) override {
    trace::Selection selection = request.selection;
    if (!request.diff) return read_run(selection);
    if (selection.directories.size() != 2)
      throw std::invalid_argument("--malloc --diff compares two traces: give BEFORE and AFTER");
    for (const std::string& directory : request.selection.directories) {
      selection.directories = {directory};
      read_run(selection);
    }
  }

  void write(Rows& rows) override {
    const std::vector<ProcessHeap>& heaps = runs_.back().report->heaps();
    if (runs_.size() == 2) return write_heap_diff(rows, runs_[0].report->heaps(), heaps, of_growth_);
    of_growth_ ? write_growth(rows, heaps, runs_[0].half) : write_leaks(rows, heaps);
  }

  int finish() override {
    int status = 0;
    for (Run& run : runs_) {
      run.report->warn_of_doubts();
      status |= run.reader->finish();
      if (run.report->heaps().empty()) trace::explain_absence(trace::Resource::kAllocations, *run.reader);
    }
    return status;
  }

 private:
  struct Run {
    SecondHalf half;
    std::optional<trace::SelectedReader> reader;
    std::optional<HeapReport> report;
  };

  void read_run(trace::Selection selection) {
    Run& run = runs_.emplace_back();
    HeapOptions options{.skipped = skipped_, .is_cut_short = !of_growth_ && !selection.to.empty()};
    if (of_growth_) {
      run.half = second_half_of(selection);
      options.middle_ns = run.half.begin;
    }
    selection.is_needed = HeapReport::may_release;
    run.report.emplace(run.reader.emplace(selection), std::move(options));
  }

  bool is_chosen_ = false;
  bool of_growth_ = false;
  std::vector<std::string> skipped_;
  std::deque<Run> runs_;
};

}  // namespace

std::unique_ptr<Analysis> heap_analysis() { return std::make_unique<HeapAnalysis>(); }

}  // namespace shmtrace::ctl
