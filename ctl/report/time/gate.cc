// Applies the rules of --fail-if to runs.
#include "ctl/report/time/gate.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/suggest.h"
#include "base/words.h"
#include "ctl/report/analysis.h"
#include "trace/query/criteria.h"
#include "trace/symbols/function_patterns.h"

namespace shmtrace::ctl {
namespace {

constexpr size_t kMostFailuresShown = 10;

std::string figure_text(const GateRule& rule, uint64_t value) {
  return rule.figure == "calls" ? base::format_count(value) : base::format_duration(value);
}

/// Applies one rule to every row that it names.
class Trial {
 public:
  Trial(const GateRule& rule, std::span<const RunFigures> before, std::span<const RunFigures> after)
      : rule_(rule), before_(rule.is_relative ? before : before.first(0)), after_(after) {}

  int run() {
    for (const RunFigures& run : before_) collect(run, &Values::before);
    for (const RunFigures& run : after_) collect(run, &Values::after);
    size_t judged = 0;
    for (const auto& [key, values] : values_) {
      if (values.before.size() == before_.size() && values.after.size() == after_.size()) {
        ++judged;
        judge_row(key, values);
      }
    }
    if (failures_ > kMostFailuresShown)
      base::log_error(fmt::format("'{}' also holds for {}", rule_.text,
                                  count_of(failures_ - kMostFailuresShown, "more row", "more rows")));
    if (failures_ != 0) return kRuleHolds;
    if (obstacle_.empty() && judged == 0)
      obstacle_ = "no row that it names is in every run; were they all reported with the same --by?";
    if (!obstacle_.empty()) {
      base::log_error(fmt::format("cannot judge '{}': {}", rule_.text, obstacle_));
      return kCannotJudge;
    }
    if (judged < values_.size()) {
      log_warning(fmt::format("'{}' was not applied to {} that some run lacks", rule_.text,
                              count_of(values_.size() - judged, "row", "rows")));
    }
    return 0;
  }

 private:
  struct Values {
    std::vector<uint64_t> before;
    std::vector<uint64_t> after;
    uint64_t open_ns = 0;  ///< The most of any later run.
  };

  void collect(const RunFigures& run, std::vector<uint64_t> Values::*side) {
    std::vector<std::string> names;
    bool found = false;
    for (const TimeRow& row : run.rows) {
      if (!row.key.has_durations() && rule_.figure != "calls") continue;
      const bool is_function = row.key.kind == RowKey::Kind::kFunction;
      names.emplace_back(is_function ? trace::bare_name(row.key.name) : row.key.name);
      if (!trace::matches_name(rule_.pattern, row.key.name, is_function)) continue;
      found = true;
      if (row.key.group.is_rest) {
        obstacle_ = fmt::format("--by makes too many groups in {}", run.name);
      } else if (row.is_async && rule_.figure == "self") {
        obstacle_ = fmt::format("{} is an async span, which has no self time", row.key.name);
      } else if (const std::optional<uint64_t> value = row.find(rule_.figure)) {
        Values& values = values_[row.key];
        // A span that hangs is at least as long as it was open.
        const bool is_after = side == &Values::after;
        (values.*side).push_back(is_after && rule_.figure == "max" ? std::max(*value, row.open_ns) : *value);
        if (is_after) values.open_ns = std::max(values.open_ns, row.open_ns);
        if (row.untimed != 0)
          obstacle_ = fmt::format("{} has reused ids of {} before their ends", run.name, row.key.name);
      } else {
        obstacle_ = fmt::format("{} lacks {}; save it with --percentiles {}", run.name, rule_.figure,
                                rule_.figure.substr(1));
      }
    }
    std::vector<std::string> unpatched;
    std::ranges::copy_if(run.unpatched, std::back_inserter(unpatched), [&](const std::string& name) {
      return trace::matches_name(rule_.pattern, name, true);
    });
    if (!unpatched.empty()) {
      obstacle_ =
          fmt::format("it names {}, which could not be patched in {}; narrow the rule, or record with --hide",
                      base::few_of(unpatched), run.name);
      return;
    }
    if (found) return;
    obstacle_ = fmt::format("no {} selected in {} matches '{}'{}",
                            rule_.figure == "calls" ? "marker or function" : "span or function", run.name,
                            rule_.pattern, base::did_you_mean(base::nearest_names(rule_.pattern, names)));
  }

  // The rule holds for every pair if it holds for the pair that is least in its favour.
  void judge_row(const RowKey& key, const Values& values) {
    const uint64_t after = rule_.is_greater ? std::ranges::min(values.after) : std::ranges::max(values.after);
    const uint64_t before = values.before.empty() ? 0
                            : rule_.is_greater    ? std::ranges::max(values.before)
                                                  : std::ranges::min(values.before);
    if (!rule_.holds(before, after)) {
      const bool may_hide_a_hang = rule_.is_greater && rule_.figure != "calls" && rule_.figure != "max";
      if (may_hide_a_hang && values.open_ns != 0 && rule_.holds(before, values.open_ns))
        obstacle_ = fmt::format("one {} was open for {} and never ended; --slowest shows it", key.name,
                                base::format_duration(values.open_ns));
      return;
    }
    if (++failures_ > kMostFailuresShown) return;
    const std::string finding =
        rule_.is_relative
            ? fmt::format("went from {} to {}", figure_text(rule_, before), figure_text(rule_, after))
            : fmt::format("is {}", figure_text(rule_, after));
    base::log_error(fmt::format("'{}' holds for {}{}: {} {}{}", rule_.text, key.name, key.group.text,
                                rule_.figure, finding,
                                before_.size() > 1 || after_.size() > 1 ? " in the closest runs" : ""));
  }

  const GateRule& rule_;
  std::span<const RunFigures> before_;
  std::span<const RunFigures> after_;
  std::map<RowKey, Values> values_;
  std::string obstacle_;  ///< Why the rule cannot be judged, if it cannot.
  size_t failures_ = 0;
};

}  // namespace

int judge(const std::vector<GateRule>& rules, std::span<const RunFigures> before,
          std::span<const RunFigures> after) {
  for (const std::span<const RunFigures> side : {before, after}) {
    for (const RunFigures& run : side) {
      if (!run.is_incomplete) continue;
      base::log_error(
          fmt::format("cannot judge --fail-if: {} {}", run.name,
                      run.lost != 0 ? "has lost events; record with --on-full wait" : "is incomplete"));
      return kCannotJudge;
    }
  }
  int status = 0;
  for (const GateRule& rule : rules) status = std::max(status, Trial(rule, before, after).run());
  if (status == 0) log_info("passed: no rule of --fail-if holds");
  return status;
}

}  // namespace shmtrace::ctl
