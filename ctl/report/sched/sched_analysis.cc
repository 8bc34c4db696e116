// report --sched: time on and off a processor, for spans, functions and threads.
#include <fmt/core.h>

#include <algorithm>

#include "ctl/report/analysis.h"
#include "ctl/report/sched/sched_report.h"
#include "ctl/report/unpaired_spans.h"
#include "trace/query/resources.h"

namespace shmtrace::ctl {
namespace {

constexpr size_t kUsualSchedRows = 30;

void add_sched_rows(Rows& rows, std::vector<SchedRow>& sums, const base::Column& count, const char* title) {
  std::stable_sort(sums.begin(), sums.end(),
                   [](const SchedRow& a, const SchedRow& b) { return a.total_ns > b.total_ns; });
  Rows::Section& section = rows.section({{"TOTAL", "total_ns", Unit::kDuration},
                                         {"ON CPU", "on_cpu_ns", Unit::kDuration},
                                         {"OFF CPU", "off_cpu_ns", Unit::kDuration},
                                         {"PREEMPTED", "preempted_ns", Unit::kDuration},
                                         {"ASLEEP", "asleep_ns", Unit::kDuration},
                                         count,
                                         {title, "name"}});
  for (const SchedRow& sum : section.first(sums, kUsualSchedRows)) {
    Row& row = section.row().add("name", sum.name).add("kind", sum.kind);
    if (sum.tid != 0) {
      row.add("pid", sum.pid).add("tid", sum.tid).add("switches", sum.calls);
      row.show("name", fmt::format("{} {}", sum.tid, sum.name));
    } else {
      row.add("calls", sum.calls).add("self_ns", sum.self_ns);
    }
    row.add("total_ns", sum.total_ns).add("on_cpu_ns", sum.on_cpu_ns()).add("off_cpu_ns", sum.off_cpu_ns());
    row.add("preempted_ns", sum.off.preempted_ns).add("asleep_ns", sum.off.asleep_ns);
  }
}

class SchedAnalysis final : public Analysis {
 public:
  Definition define(base::Command& command) override {
    return {"--sched", command.flag("--sched", is_chosen_,
                                    "Time on and off a processor, for spans, functions and threads.")};
  }

  void read(const ReportRequest& request) override {
    trace::Selection selection = request.selection;
    selection.with_switches = true;
    is_within_ = !selection.within.empty();
    reader_.emplace(selection, trace::ReadOptions{.stalls_by_name_only = true});
    read_all(*reader_, report_.emplace(*reader_));
  }

  void write(Rows& rows) override {
    // Without switches, all time would pass for time on a processor.
    if (report_->threads.empty()) return;
    add_sched_rows(rows, report_->subjects, {"CALLS", "calls", Unit::kCount}, "NAME");
    add_sched_rows(rows, report_->threads, {"SWITCHES", "switches", Unit::kCount},
                   is_within_ ? "THREAD (ALSO OUTSIDE --within)" : "THREAD");
  }

  int finish() override {
    if (report_->lost != 0 && !report_->threads.empty())
      log_warning(fmt::format("{}, so time may be in the wrong column", events_lost(report_->lost)));
    warn_of_coroutines(report_->tree());
    const int status = reader_->finish();
    if (report_->threads.empty()) trace::explain_absence(trace::Resource::kScheduling, *reader_);
    return status;
  }

 private:
  bool is_chosen_ = false;
  bool is_within_ = false;
  std::optional<trace::SelectedReader> reader_;
  std::optional<SchedReport> report_;
};

}  // namespace

std::unique_ptr<Analysis> sched_analysis() { return std::make_unique<SchedAnalysis>(); }

}  // namespace shmtrace::ctl
