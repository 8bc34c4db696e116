// One rule of --fail-if.
#pragma once

#include <cstdint>
#include <string>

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

}  // namespace shmtrace::ctl
