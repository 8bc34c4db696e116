// Parses and prints percentiles.
#include "ctl/report/figure_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <stdexcept>

#include "base/suggest.h"
#include "shm/text.h"

namespace shmtrace::ctl {
namespace {

constexpr double kPerPercent = trace::Percentile::kWhole / 100.0;

}  // namespace

trace::Percentile parse_percentile(std::string_view text) {
  std::string_view digits = text;
  shm::take_prefix(digits, "p");
  double percent = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), percent, std::chars_format::fixed);
  if (error != std::errc() || !std::isfinite(percent))
    throw std::invalid_argument(fmt::format("'{}' is not a percentile; write one like 50 or 99.9", text));
  // People write 999 for 99.9.
  double meant = percent;
  while (percent >= 900 && meant > 100) meant /= 10;
  const trace::Percentile nearest{
      uint32_t(std::lround(std::clamp(meant * kPerPercent, 1.0, 100 * kPerPercent)))};
  if (end != digits.end() || std::abs(nearest.per_million - percent * kPerPercent) > 1e-6) {
    throw std::invalid_argument(
        fmt::format("'{}' is not a percentile, which is above 0 and up to 100, with at most four decimals{}",
                    text, base::did_you_mean({name_of(nearest)})));
  }
  return nearest;
}

std::string name_of(trace::Percentile percentile) {
  return fmt::format("{}", percentile.per_million / kPerPercent);
}

}  // namespace shmtrace::ctl
