// The figures of one span, function or other event, or with --by of one group of them.
#pragma once

#include <optional>
#include <set>

#include "ctl/report/breakdown.h"

namespace shmtrace::ctl {

/// What a row is about.
struct RowKey {
  enum class Kind : uint8_t { kSpan, kFunction, kEvent, kCounter };
  static constexpr std::array<std::string_view, 4> kKindNames = {"span", "function", "event", "counter"};

  std::string name;
  Kind kind = Kind::kSpan;
  GroupLabel group{};
  auto operator<=>(const RowKey&) const = default;

  bool has_durations() const { return kind == Kind::kSpan || kind == Kind::kFunction; }
  std::string_view kind_name() const { return kKindNames[size_t(kind)]; }
};

inline std::string json_key_of(const std::string& figure) {
  return figure == "calls" ? figure : figure + "_ns";
}

struct TimeRow {
  RowKey key;
  uint64_t calls = 0;
  uint64_t guessed = 0;   ///< Calls whose end is a guess.
  uint64_t total_ns = 0;  ///< A call inside another of the same name adds nothing.
  uint64_t self_ns = 0;
  trace::Histogram durations{};
  uint64_t open_ns = 0;  ///< How long one was open with no end, if that is longer than all of `durations`.
  uint64_t untimed = 0;  ///< Async spans that are left out because their ids were reused.
  bool is_async = false;
  /// If not empty, these figures replace the members above: those of a saved report, or the medians of runs.
  std::map<std::string, uint64_t> given{};

  /// Nothing if the row lacks the figure, as an event lacks durations, or a saved report most percentiles.
  std::optional<uint64_t> find(const std::string& name) const {
    if (is_async && name == "self") return std::nullopt;
    if (!given.empty()) return given.contains(name) ? std::optional(given.at(name)) : std::nullopt;
    if (name == "calls") return calls;
    if (!key.has_durations() || name == "name") return std::nullopt;
    if (name == "total") return total_ns;
    if (name == "self") return self_ns;
    return name == "max" ? durations.max() : durations.percentile(parse_percentile(name));
  }
  /// 0 if the row lacks it.
  uint64_t figure(const std::string& name) const { return find(name).value_or(0); }
};

/// The rows of one trace or saved report.
struct RunFigures {
  std::string name;  ///< For messages: "the trace", or a path in quotes.
  std::vector<TimeRow> rows{};
  uint64_t lost = 0;
  bool is_incomplete =
      false;  ///< It has gaps or damage. The number of events that those took may be unknown.
  std::set<std::string> unpatched{};  ///< Functions and probes that may have run without being recorded.
};

}  // namespace shmtrace::ctl
