// Parses a rule of --fail-if, and compares figures by it.
#include "ctl/report/time/gate_rule.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>
#include <vector>

#include "base/suggest.h"
#include "base/units.h"
#include "ctl/report/figure_names.h"

namespace shmtrace::ctl {
namespace {

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

std::string parse_figure(std::string_view word) {
  if (word.size() > 1 && word[0] == 'p' && word[1] >= '0' && word[1] <= '9')
    return "p" + name_of(parse_percentile(word.substr(1)));
  if (word == "count") return "calls";
  const std::vector<std::string> known(kUsualFigures.begin(), kUsualFigures.end());
  if (std::ranges::find(known, word) != known.end()) return std::string(word);
  // The key of a figure in JSON is an easy slip.
  const std::string_view stem = word.ends_with("_ns") ? word.substr(0, word.size() - 3) : word;
  throw std::invalid_argument(
      fmt::format("'{}' is not calls, total, self, max or a percentile such as p99.9{}", word,
                  base::did_you_mean(base::nearest_names(stem, known))));
}

double parse_percent(std::string_view text) {
  double percent = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), percent, std::chars_format::fixed);
  if (error != std::errc() || trimmed({end, text.end()}) != "%" || text.find_first_of("0123456789.") != 0)
    throw std::invalid_argument(fmt::format("'{}' is not a percentage, such as 10% or 2.5%", text));
  return percent;
}

}  // namespace

// It is read from the right, because a C++ function's name may hold spaces and angle brackets.
GateRule::GateRule(const std::string& rule) try : text(rule) {
  const size_t sign = rule.find_last_of("<>");
  const std::string_view head = trimmed(std::string_view(rule).substr(0, sign));
  const size_t space = head.rfind(' ');
  if (sign == std::string::npos || space == std::string_view::npos)
    throw std::invalid_argument(
        "a rule is a name, a figure, < or >, and a limit, as in 'db:query p99 > 5ms'");
  pattern = trimmed(head.substr(0, space));
  figure = parse_figure(head.substr(space + 1));
  is_greater = rule[sign] == '>';
  or_equal = rule[sign + 1] == '=';
  std::string_view limit = trimmed(std::string_view(rule).substr(sign + (or_equal ? 2 : 1)));
  const bool is_negative = limit.starts_with('-');
  is_relative = is_negative || limit.starts_with('+');
  is_percent = limit.ends_with('%');
  if (is_percent && !is_relative)
    throw std::invalid_argument(
        fmt::format("a percentage is a change, so it needs a sign; did you mean '+{}'?", limit));
  limit.remove_prefix(is_relative ? 1 : 0);
  if (is_percent) {
    amount = parse_percent(limit);
  } else {
    amount = figure == "calls" ? base::parse_count(limit) : base::parse_duration(limit);
  }
  if (is_negative) amount = -amount;
} catch (const std::invalid_argument& error) {
  throw std::invalid_argument(fmt::format("--fail-if '{}': {}", rule, error.what()));
}

bool GateRule::holds(uint64_t before, uint64_t after) const {
  const long double change = static_cast<long double>(after) - (is_relative ? before : 0);
  const long double left = is_percent ? 100 * change : change;
  const long double right = is_percent ? amount * before : amount;
  return (is_greater ? left > right : left < right) || (or_equal && left == right);
}

}  // namespace shmtrace::ctl
