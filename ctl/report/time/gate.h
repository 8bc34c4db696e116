// --fail-if: rules on the figures of a report, which decide its exit status.
#pragma once

#include "ctl/report/time/time_row.h"

namespace shmtrace::ctl {

/// Like "db:* p50 > +10%".
struct GateRule {
  /// Throws std::invalid_argument.
  explicit GateRule(const std::string& rule);

  std::string text;
  std::string pattern;
  std::string figure;
  bool is_greater = false;
  bool or_equal = false;
  bool is_relative = false;  ///< `amount` is a change from the baseline.
  bool is_percent = false;
  long double amount = 0;

  /// `before` matters only to a relative rule.
  bool holds(uint64_t before, uint64_t after) const;
};

inline constexpr int kCannotJudge = 1;
inline constexpr int kRuleHolds = 3;

/// Logs the verdict, and returns kRuleHolds, kCannotJudge or 0. A rule holds if it does for some row in every
/// pair of one run from `before` and one from `after`.
int judge(const std::vector<GateRule>& rules, std::span<const RunFigures> before,
          std::span<const RunFigures> after);

}  // namespace shmtrace::ctl
