// The default report: calls and time for each span and function, and counts of other events.
#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "ctl/report/analysis.h"
#include "ctl/report/time/diff.h"
#include "ctl/report/time/remarks.h"

namespace shmtrace::ctl {
namespace {

void write_times(Rows& rows, const std::vector<TimeRow>& sums, const std::string& sort) {
  std::vector<std::pair<uint64_t, const TimeRow*>> keyed;
  keyed.reserve(sums.size());
  for (const TimeRow& sum : sums) keyed.emplace_back(sum.figure(sort), &sum);
  std::sort(keyed.begin(), keyed.end(), [](const auto& a, const auto& b) {
    return std::tie(b.first, a.second->subject) < std::tie(a.first, b.second->subject);
  });
  Rows::Section& section = rows.section({{"TOTAL", "total_ns", Unit::kDuration},
                                         {"SELF", "self_ns", Unit::kDuration},
                                         {"CALLS", "calls", Unit::kCount},
                                         {"P50", "p50_ns", Unit::kDuration},
                                         {"P99", "p99_ns", Unit::kDuration},
                                         {"MAX", "max_ns", Unit::kDuration},
                                         {"NAME", "name"}});
  for (const auto& [figure, sum] : std::span(keyed).first(section.limit(keyed.size()))) {
    Row& row = section.row()
                   .add("name", sum->subject.name)
                   .add("kind", sum->subject.is_function ? "function" : "span");
    row.add("calls", sum->calls).add("total_ns", sum->total_ns).add("self_ns", sum->self_ns);
    row.add("p50_ns", sum->durations.percentile(50)).add("p99_ns", sum->durations.percentile(99));
    row.add("max_ns", sum->durations.max()).add("guessed", sum->guessed);
    if (sum->guessed != 0)
      row.show("name",
               fmt::format("{}  ({} guessed)", sum->subject.name, count_of(sum->guessed, "end", "ends")));
  }
}

class TimeAnalysis final : public Analysis {
 public:
  Definition define(base::Command& command) override {
    command.example("shmtrace report --sort self --top 20 trace");
    const base::Argument sort =
        command.choice("--sort", {"total", "self", "calls", "p50", "p99", "max", "name"}, sort_,
                       "The order of the rows. Default: total.");
    return {"the report of spans and functions", std::nullopt, {sort}, true};
  }

  void read(const ReportRequest& request) override {
    request_ = &request;
    trace::Selection selection = request.selection;
    if (!request.diff) {
      runs_.emplace_back(selection, "the trace");
    } else if (selection.directories.size() != 2) {
      throw std::invalid_argument("--diff compares two traces: shmtrace report --diff BEFORE AFTER");
    } else {
      for (const std::string& directory : request.selection.directories) {
        selection.directories = {directory};
        runs_.emplace_back(selection, fmt::format("'{}'", directory));
      }
    }
    for (Run& run : runs_) read_all(run.reader, run.report);
  }

  void write(Rows& rows) override {
    if (request_->diff) return write_diff(rows, runs_[0].report.rows, runs_[1].report.rows, sort_);
    write_times(rows, runs_[0].report.rows, sort_);
    for (const bool of_counters : {false, true})
      runs_[0].report.others.write(rows, of_counters, sort_ == "name");
  }

  int finish() override {
    int status = 0;
    for (Run& run : runs_) {
      const bool shows_others = !request_->diff && !request_->json && !run.report.others.empty();
      if (run.report.rows.empty() && !shows_others)
        tell_of_no_rows(run.report, request_->selection, run.name);
      warn_of_shortfalls(run.report, run.name);
      if (!request_->diff) suggest_hiding(run.report);
      status = std::max(status, run.reader.finish());
    }
    return status;
  }

 private:
  struct Run {
    Run(const trace::Selection& selection, std::string name)
        : name(std::move(name)), reader(selection, {.stalls_by_name_only = true}) {}

    std::string name;  ///< For messages.
    trace::SelectedReader reader;
    TimeReport report{reader};
  };

  std::string sort_ = "total";
  const ReportRequest* request_ = nullptr;
  std::deque<Run> runs_;
};

}  // namespace

std::unique_ptr<Analysis> time_analysis() { return std::make_unique<TimeAnalysis>(); }

}  // namespace shmtrace::ctl
