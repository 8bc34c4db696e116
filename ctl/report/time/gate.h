// --fail-if: rules on the figures of a report, which decide its exit status.
#pragma once

#include "ctl/report/time/gate_rule.h"
#include "ctl/report/time/time_row.h"

namespace shmtrace::ctl {

inline constexpr int kCannotJudge = 1;
inline constexpr int kRuleHolds = 3;

/// Logs the verdict, and returns kRuleHolds, kCannotJudge or 0. A rule holds if it does for some row in every
/// pair of one run from `before` and one from `after`.
int judge(const std::vector<GateRule>& rules, std::span<const RunFigures> before,
          std::span<const RunFigures> after);

}  // namespace shmtrace::ctl
