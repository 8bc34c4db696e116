// The default report: calls and time for each span and function, and counts of other events. It also compares
// runs, and applies the rules of --fail-if.
#include <fmt/core.h>

#include <algorithm>

#include "ctl/report/analysis.h"
#include "ctl/report/time/diff.h"
#include "ctl/report/time/gate.h"
#include "ctl/report/time/remarks.h"
#include "ctl/report/time/saved_report.h"

namespace shmtrace::ctl {
namespace {

std::vector<const TimeRow*> sorted_by(const std::string& figure, const std::vector<TimeRow>& rows) {
  std::vector<std::pair<uint64_t, const TimeRow*>> keyed;
  for (const TimeRow& row : rows) {
    if (row.key.has_durations()) keyed.emplace_back(row.figure(figure), &row);
  }
  std::sort(keyed.begin(), keyed.end(), [](const auto& a, const auto& b) {
    return a.first != b.first ? a.first > b.first : a.second->key < b.second->key;
  });
  std::vector<const TimeRow*> sorted;
  sorted.reserve(keyed.size());
  for (const auto& [value, row] : keyed) sorted.push_back(row);
  return sorted;
}

class TimeAnalysis final : public Analysis {
 public:
  Definition define(base::Command& command) override {
    std::vector<base::Argument> options = breakdown_.define(command);
    options.push_back(command.choice("--sort", {"total", "self", "calls", "p50", "p99", "max", "name"}, sort_,
                                     "The order of the rows. Default: total, or with --profile self."));
    options.push_back(
        command.flag("--all", all_, "Give a row for every event and counter, with --json and --diff too."));
    options.push_back(command.option("--fail-if", "RULE", rule_texts_,
                                     "Exit with 3 if it holds, as in 'db:query p99 > 5ms' or 'db:* p50 > "
                                     "+10%', and with 1 if it cannot be judged. May be repeated."));
    options.push_back(command.option(
        "--baseline", "PATH", baselines_,
        "Compare with this trace or saved report. May be repeated; each PATH and each DIR is then one run."));
    command.example("shmtrace report --sort self --top 20 trace");
    command.example("shmtrace report --by cmd --percentiles 50,99,99.9 trace");
    command.example("shmtrace report --diff --fail-if 'db:* p50 > +10%' before.json after");
    return {"the report of spans and functions", std::nullopt, options, true};
  }

  void lend(ReportRequest& request) const override {
    request.sort = sort_;
    request.breakdown = breakdown_;
  }

  void read(const ReportRequest& request) override {
    request_ = &request;
    check_options();
    const std::vector<std::string>& directories = request.selection.directories;
    if (compares()) {
      for (const std::string& path : baselines_) open_run(path);
      for (const std::string& path : directories) open_run(path);
    } else {
      runs_.push_back({"the trace"});
      traces_.push_back(std::make_unique<Trace>(request.selection, breakdown_));
    }
    for (size_t i = 0; i < runs_.size(); ++i) {
      if (traces_[i] != nullptr) read_run(*traces_[i], runs_[i]);
    }
    check_fields();
  }

  void write(Rows& rows) override {
    if (compares())
      return write_diff(rows, median_of(before(), breakdown_), median_of(after(), breakdown_), sort_,
                        breakdown_, all_);
    write_times(rows);
    traces_[0]->report.others.write(rows, sort_ == "name", all_, [&](Row& row) { add_losses(row); });
  }

  int finish() override {
    int status = 0;
    for (size_t i = 0; i < runs_.size(); ++i) {
      if (traces_[i] != nullptr) {
        remark_on(traces_[i]->report, runs_[i].name);
        status = std::max(status, traces_[i]->reader.finish());
      } else if (runs_[i].lost != 0) {
        log_warning(fmt::format("{}, so calls and times are too low in {}", events_lost(runs_[i].lost),
                                runs_[i].name));
      }
    }
    return rules_.empty() ? status : judge(rules_, before(), after());
  }

 private:
  struct Trace {
    Trace(const trace::Selection& selection, const Breakdown& breakdown)
        : reader(selection, {.stalls_by_name_only = true}), report(reader, breakdown) {}

    trace::SelectedReader reader;
    TimeReport report;
  };

  bool compares() const { return request_->diff || !baselines_.empty(); }
  size_t baseline_count() const { return std::max<size_t>(baselines_.size(), request_->diff ? 1 : 0); }
  std::span<const RunFigures> before() const { return std::span(runs_).first(baseline_count()); }
  std::span<const RunFigures> after() const { return std::span(runs_).subspan(baseline_count()); }

  void check_options() {
    breakdown_.parse();
    if (request_->diff && baselines_.empty() && request_->selection.directories.size() != 2)
      throw std::invalid_argument("--diff compares two traces: shmtrace report --diff BEFORE AFTER");
    if (breakdown_.wants_histogram() && !baselines_.empty() &&
        baselines_.size() + request_->selection.directories.size() > 2)
      throw std::invalid_argument("--histogram compares one trace with one other");
    for (const std::string& text : rule_texts_) {
      if (rules_.emplace_back(text).is_relative && !compares())
        throw std::invalid_argument(
            fmt::format("--fail-if '{}': a change needs something to compare with; give --diff BEFORE AFTER, "
                        "or --baseline",
                        text));
    }
  }

  void open_run(const std::string& path) {
    if (is_saved_report(path)) {
      if (breakdown_.wants_histogram())
        throw std::invalid_argument(fmt::format("--histogram needs traces, and '{}' is a file", path));
      runs_.push_back(read_saved_report(path));
      traces_.emplace_back();
      return;
    }
    trace::Selection selection = request_->selection;
    selection.directories = {path};
    runs_.push_back({fmt::format("'{}'", path)});
    traces_.push_back(std::make_unique<Trace>(selection, breakdown_));
  }

  static void read_run(Trace& trace, RunFigures& run) {
    read_all(trace.reader, trace.report);
    run.rows = trace.report.others.as_time_rows();
    run.rows.insert(run.rows.end(), trace.report.rows.begin(), trace.report.rows.end());
    run.lost = trace.report.lost;
    run.is_incomplete = trace.report.has_gaps || trace.reader.is_damaged();
    run.unpatched = trace.reader.unpatched();
  }

  /// Throws if no run has a field of --by, since the rows would pass for an answer.
  void check_fields() {
    std::set<std::string> seen;
    for (size_t i = 0; i < runs_.size(); ++i) {
      if (traces_[i] != nullptr) {
        seen.insert(traces_[i]->report.groups.fields_seen().begin(),
                    traces_[i]->report.groups.fields_seen().end());
        continue;
      }
      for (const TimeRow& row : runs_[i].rows) {
        for (const auto& [field, value] : row.key.group.values) seen.insert(field);
      }
    }
    const std::vector<std::string> unknown = breakdown_.unknown_fields(seen);
    if (unknown.empty()) return;
    // A pattern that matched nothing may be the cause.
    for (const auto& trace : traces_) {
      if (trace != nullptr) trace->reader.finish();
    }
    throw std::runtime_error(unknown[0]);
  }

  /// A saved report must say whether --fail-if can trust it.
  void add_losses(Row& row) const {
    row.add("lost", runs_[0].lost);
    if (runs_[0].is_incomplete) row.add("incomplete", true);
  }

  void write_times(Rows& rows) const {
    std::vector<base::Column> columns = breakdown_.duration_columns();
    columns.insert(columns.begin(), {{"TOTAL", "total_ns", Unit::kDuration},
                                     {"SELF", "self_ns", Unit::kDuration},
                                     {"CALLS", "calls", Unit::kCount}});
    columns.insert(columns.end(), {{"MAX", "max_ns", Unit::kDuration}, {"NAME", "name"}});
    Rows::Section& section = rows.section(columns);
    const std::vector<const TimeRow*> sorted = sorted_by(sort_, runs_[0].rows);
    for (const TimeRow* sum : std::span(sorted).first(section.limit(sorted.size()))) {
      Row& row = section.row().add("name", sum->key.name).add("kind", sum->key.kind_name());
      breakdown_.add_group(row, sum->key.name, sum->key.group);
      for (const char* figure : kUsualFigures) row.add(json_key_of(figure), sum->figure(figure));
      add_losses(row.add("guessed", sum->guessed));
      if (sum->is_async) row.add("async", true).show("self_ns", "");
      if (sum->open_ns != 0) row.add("open_ns", sum->open_ns);
      if (sum->untimed != 0) row.add("untimed", sum->untimed);
      breakdown_.add_percentiles(row,
                                 [&](trace::Percentile share) { return sum->durations.percentile(share); });
      breakdown_.add_histogram(row, sum->durations, "calls");
      if (sum->guessed == 0) continue;
      row.show("name", fmt::format("{}{}  ({} guessed)", sum->key.name, sum->key.group.text,
                                   count_of(sum->guessed, "end", "ends")));
    }
  }

  void remark_on(const TimeReport& report, const std::string& name) const {
    const trace::Selection& selection = request_->selection;
    const bool shows_others = (all_ || (!compares() && !request_->json)) && !report.others.empty();
    if (report.rows.empty() && !shows_others) tell_of_no_rows(report, selection, name);
    warn_of_shortfalls(report, name);
    if (report.groups.has_overflowed()) log_warning(Breakdown::overflow_warning());
    // A function's share of a few chosen events says nothing of its share of the trace.
    if (!compares() && !report.groups.is_used() && !selection.chooses_events()) suggest_hiding(report);
  }

  Breakdown breakdown_;
  std::string sort_ = "total";
  bool all_ = false;
  std::vector<std::string> rule_texts_;
  std::vector<std::string> baselines_;
  std::vector<GateRule> rules_;
  const ReportRequest* request_ = nullptr;
  std::vector<RunFigures> runs_;                ///< The baselines come first.
  std::vector<std::unique_ptr<Trace>> traces_;  ///< One for each run; null for a saved report.
};

}  // namespace

std::unique_ptr<Analysis> time_analysis() { return std::make_unique<TimeAnalysis>(); }

}  // namespace shmtrace::ctl
