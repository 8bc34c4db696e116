// Parses the forms of time that --from and --to accept.
#include "trace/query/moment.h"

#include <fmt/core.h>
#include <algorithm>
#include <ctime>
#include <optional>
#include <stdexcept>

#include "base/log.h"
#include "base/units.h"

namespace shmtrace::trace {
namespace {

using base::parse_duration;

constexpr uint64_t kSecond = 1'000'000'000;
constexpr const char* kDigits = "0123456789";

__extension__ using Wide = __int128;

/// Nanoseconds since 1970, unless it does not start as a date.
std::optional<Wide> parse_date(std::string text) {
  if (text.size() > 10 && text[10] == ' ') text[10] = 'T';
  tm parts{};
  const char* after = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (after == nullptr) return std::nullopt;
  // strptime lets every month have 31 days.
  tm day{};
  day.tm_year = parts.tm_year;
  day.tm_mon = parts.tm_mon;
  day.tm_mday = parts.tm_mday;
  timegm(&day);
  if (day.tm_mon != parts.tm_mon) throw std::invalid_argument("no such day");
  std::string rest = after;
  const size_t fraction =
      rest.starts_with('.') ? std::min(rest.find_first_not_of(kDigits, 1), rest.size()) : 0;
  const uint64_t ns = parse_duration(fmt::format("0{}s", rest.substr(0, fraction)));
  rest.erase(0, fraction);
  parts.tm_isdst = -1;
  if (rest.empty()) return Wide{mktime(&parts)} * kSecond + ns;
  tm zone{};
  after = strptime(rest.c_str(), "%z", &zone);
  if (after == nullptr || *after != '\0') return std::nullopt;
  return Wide{timegm(&parts) - zone.tm_gmtoff} * kSecond + ns;
}

Wide parse_bare_number(const std::string& option, const std::string& text, uint64_t begin) {
  const bool is_ns = text.find('.') == std::string::npos && base::parse_count(text) >= kSecond;
  const uint64_t time = is_ns ? base::parse_count(text) : parse_duration(text + "s");
  if (time != 0 && time < begin / 2 && !is_ns) {
    base::log_warning(
        fmt::format("{} {} is long before the trace's start at {}; for a time after that, write {}s", option,
                    text, format_moment(begin), text));
  }
  return time;
}

Wide parse(const std::string& option, const std::string& text, TraceReader& reader) {
  if (const std::optional<Wide> date = parse_date(text)) return *date - reader.info().clock_offset_ns;
  if (text.starts_with('-')) return Wide{reader.end_time()} - parse_duration(text.substr(1));
  if (text.find_first_not_of("0123456789.") == std::string::npos)
    return parse_bare_number(option, text, reader.begin_time());
  return Wide{reader.begin_time()} + parse_duration(text.substr(text.starts_with('+') ? 1 : 0));
}

}  // namespace

uint64_t parse_moment(const std::string& option, const std::string& text, TraceReader& reader) {
  try {
    return uint64_t(std::clamp<Wide>(parse(option, text, reader), 0, UINT64_MAX));
  } catch (const std::invalid_argument&) {
    throw std::invalid_argument(
        fmt::format("{}: '{}' is not a time; write 1.5s from the trace's start, -2s from its end, 5136.206 "
                    "as 'print' shows it, or 2026-03-01T09:30:00Z",
                    option, text));
  }
}

std::string format_moment(uint64_t time) { return fmt::format("{}.{:09}", time / kSecond, time % kSecond); }

}  // namespace shmtrace::trace
