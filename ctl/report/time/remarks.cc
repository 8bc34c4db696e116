// Words the remarks on a time report.
#include "ctl/report/time/remarks.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/printable.h"
#include "base/words.h"
#include "ctl/report/analysis.h"
#include "trace/symbols/function_patterns.h"

namespace shmtrace::ctl {
namespace {

/// The tiny functions that make most of the events, most called first; empty if there are none.
std::vector<const TimeRow*> flooders(const TimeReport& report) {
  constexpr uint64_t kLargeTrace = 10'000;
  constexpr uint64_t kTinyNs = 1000;
  constexpr size_t kFew = 8;
  constexpr uint64_t kLeastShare = 50;  // A function must make at least 1/50 of the events.
  // The row with the most time is the one that the user came for, however short its usual call.
  const auto top = std::ranges::max_element(report.rows, {}, &TimeRow::total_ns);
  std::vector<const TimeRow*> tiny;
  for (const TimeRow& row : report.rows) {
    if (&row != &*top && row.key.kind == RowKey::Kind::kFunction &&
        2 * row.calls * kLeastShare >= report.events && row.durations.percentile(trace::kP50) < kTinyNs)
      tiny.push_back(&row);
  }
  std::stable_sort(tiny.begin(), tiny.end(),
                   [](const TimeRow* a, const TimeRow* b) { return a->calls > b->calls; });
  tiny.resize(std::min(tiny.size(), kFew));
  uint64_t theirs = 0;
  for (const TimeRow* row : tiny) theirs += 2 * row->calls;
  if (report.events < kLargeTrace || 2 * theirs < report.events) tiny.clear();
  return tiny;
}

}  // namespace

void tell_of_lone_ends(const std::vector<LoneEnds::Finding>& findings, const std::string& trace) {
  constexpr size_t kMostNames = 5;
  size_t mistakes = 0;
  std::vector<std::string> others;
  for (const LoneEnds::Finding& ends : findings) {
    const std::string name = base::printable(ends.name);
    const std::string meant = base::printable(ends.meant);
    if (meant.empty()) {
      others.push_back(fmt::format("{} of '{}'", base::format_count(ends.count), name));
    } else if (++mistakes <= kMostNames) {
      log_warning(fmt::format("{} of '{}' {} no beginning in {}{}", count_of(ends.count, "end", "ends"), name,
                              ends.count == 1 ? "has" : "have", trace,
                              ends.is_misspelt ? fmt::format("; did you mean '{}'?", meant)
                                               : fmt::format(", and '{}' was left open", meant)));
    }
  }
  if (mistakes > kMostNames)
    log_warning(
        fmt::format("the same goes for {}", count_of(mistakes - kMostNames, "more name", "more names")));
  if (others.empty()) return;
  if (others.size() > kMostNames) {
    others[kMostNames] =
        fmt::format("those of {}", count_of(others.size() - kMostNames, "more name", "more names"));
    others.resize(kMostNames + 1);
  }
  log_info(
      fmt::format("ends of spans that began before {}, in a gap or on another thread are not counted: {}",
                  trace, base::join(others, ", ")));
}

void tell_of_no_rows(const TimeReport& report, const trace::Selection& selection, const std::string& trace) {
  std::string message = selection.takes_everything()
                            ? fmt::format("{} has no spans or functions", trace)
                            : fmt::format("no span or function of {} is selected", trace);
  if (!report.others.empty()) {
    message += "; 'shmtrace report' without --json or --diff counts the other events";
  } else if (selection.takes_everything()) {
    message += ", nor any other events of the program; 'shmtrace record' says why as it ends";
  }
  log_info(message);
}

void warn_of_shortfalls(const TimeReport& report, const std::string& trace) {
  const auto is_of_samples = [](const TimeRow& row) { return row.key.name == shm::names::kCpuSample; };
  if (report.rows.empty() && std::ranges::any_of(report.others.as_time_rows(), is_of_samples))
    log_info(fmt::format("{} has samples but no spans; to see its functions, add --profile", trace));
  tell_of_lone_ends(report.lone_ends.findings(report.rows), trace);
  report.warn_of_unpaired();
  if (report.lost != 0)
    log_warning(fmt::format("{}, so calls and times are too low in {}", events_lost(report.lost), trace));
}

void suggest_hiding(const TimeReport& report) {
  std::string options;
  uint64_t events = 0;
  for (const TimeRow* row : flooders(report)) {
    // --hide cannot match a function that has no symbol.
    if (row->key.name.find("+0x") != std::string::npos || row->key.name.starts_with("0x")) continue;
    options += fmt::format(" --hide {}", base::shell_quoted(trace::pattern_for(row->key.name)));
    events += 2 * row->calls;
  }
  if (options.empty()) return;
  log_info(fmt::format("tiny functions make {}% of the events; to drop them, record with:{}",
                       100 * events / report.events, options));
}

}  // namespace shmtrace::ctl
