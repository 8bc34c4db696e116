// Reads a filter's text, and finds the rule that a new one replaces.
#include "ctl/control/rule_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <vector>

#include "shm/filter/glob.h"
#include "shm/filter/parser.h"

namespace shmtrace::ctl {
namespace {

bool is_same_filter(const shm::Filter& a, const shm::Filter& b) { return memcmp(&a, &b, sizeof a) == 0; }

// Whether some name matches both globs. reached[j] says that `b` up to j can match the same text as `a` so
// far.
bool globs_overlap(std::string_view a, std::string_view b) {
  std::vector<bool> reached(b.size() + 1);
  reached[0] = true;
  for (size_t i = 0;; ++i) {
    const bool is_star = i < a.size() && a[i] == '*';
    std::vector<bool> next(reached.size());
    for (size_t j = 0; j <= b.size(); ++j) {
      if (!reached[j]) continue;
      if (is_star || (j < b.size() && b[j] == '*')) {
        next[j] = true;
        if (j < b.size()) reached[j + 1] = true;
      } else if (i < a.size() && j < b.size() && (a[i] == b[j] || a[i] == '?' || b[j] == '?')) {
        next[j + 1] = true;
      }
    }
    if (i == a.size()) return reached.back();
    reached.swap(next);
  }
}

// The latest rule that still switches on some of the pattern's markers, and for which `is_wider` holds.
template <class IsWider>
const shm::Rule* find_replaced(const shm::RuleSet& rules, uint64_t session, shm::Scope scope,
                               std::string_view pattern, IsWider is_wider) {
  std::vector<std::string_view> later;
  for (size_t i = rules.rules.size(); i-- > 0;) {
    const shm::Rule& rule = rules.rules[i];
    const std::string_view its = rules.pattern(rule);
    if (rule.session != session || (scope.tag != 0 && rule.scope.tag != 0 && rule.scope.tag != scope.tag))
      continue;
    const auto hides = [&](std::string_view other) {
      return shm::glob_match(other, its) || shm::glob_match(other, pattern);
    };
    if (!globs_overlap(its, pattern) || std::ranges::any_of(later, hides)) continue;
    if (rule.enable != 0 && is_wider(rule)) return &rule;
    if (rule.scope.tag == 0 || scope.tag != 0) later.push_back(its);
  }
  return nullptr;
}

}  // namespace

std::optional<std::string> filter_text_of(const shm::SharedDirectory& directory, const shm::Rule& rule) try {
  if (rule.selector == 0) return "";
  const shm::Filter& filter = directory.control().selector(rule.selector).filter;
  if (filter.comparison_count == 0) return "";
  std::string text = directory.filter_text(rule.selector);
  return is_same_filter(shm::parse_filter(text), filter) ? std::optional(std::move(text)) : std::nullopt;
} catch (const std::invalid_argument&) {
  return std::nullopt;
}

std::string warn_of_replaced_rule(const shm::SharedDirectory& directory, const shm::Tables& tables,
                                  uint64_t session, shm::Scope scope, const RuleRequest& request) {
  const uint8_t level = request.least_level();
  if (request.filter.empty() && level == 0) return {};
  const auto selector = request.selector();
  const auto is_wider = [&](const shm::Rule& rule) {
    if (level != 0 && level < (rule.least_level != 0 ? rule.least_level : shm::kMaxLevel)) return true;
    return !request.filter.empty() &&
           (rule.selector == 0 ||
            !is_same_filter(directory.control().selector(rule.selector).filter, selector->filter));
  };
  for (const std::string& pattern : request.patterns) {
    const shm::Rule* rule = find_replaced(tables.view(), session, scope, pattern, is_wider);
    if (rule == nullptr) continue;
    const std::string old_filter = filter_text_of(directory, *rule).value_or("");
    const bool can_join = !old_filter.empty() && !request.filter.empty() && old_filter != request.filter;
    return fmt::format(
        "for the markers that '{}' matches, this replaces the rule for '{}'; unlike in LTTng, rules do not "
        "add up{}",
        pattern, tables.view().pattern(*rule),
        can_join ? fmt::format(". To keep both, use the filter: ({}) || ({})", old_filter, request.filter)
                 : "");
  }
  return {};
}

}  // namespace shmtrace::ctl
