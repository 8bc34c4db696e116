// Reads and writes a snapshot's list of event ranges. docs/trace-format.md gives its form.
#include "trace/ctf/event_ranges.h"

#include <fcntl.h>

#include <algorithm>
#include <initializer_list>
#include <string_view>
#include <utility>

#include "shm/text.h"
#include "trace/ctf/file.h"
#include "trace/ctf/layout.h"

namespace shmtrace::trace {
namespace {

constexpr size_t kMaxRangeListBytes = size_t{1} << 30;
constexpr std::string_view kHeldWord = "held";

std::string range_list_path(const std::string& directory) {
  return join_path(join_path(directory, kExtrasName), "event-ranges");
}

std::string checksum_line(std::string_view lines) {
  return std::to_string(shm::hash_bytes(lines) >> 1) += '\n';
}

}  // namespace

void write_event_ranges(const std::string& directory, const std::vector<EventRange>& ranges) {
  std::string text;
  for (const EventRange& range : ranges) {
    text += range.cause.empty() ? kHeldWord : range.cause;
    const auto add = [&](uint64_t number) { (text += ' ') += std::to_string(number); };
    for (const uint64_t number : std::initializer_list<uint64_t>{
             uint32_t(range.origin.pid), uint32_t(range.origin.tid), range.origin.image, range.ring,
             range.writer, range.first, range.count, range.begin, range.end})
      add(number);
    std::ranges::for_each(range.times, add);
    text += '\n';
  }
  File(range_list_path(directory), O_WRONLY | O_CREAT | O_TRUNC)
      .write_at(0, checksum_line(text).append(text));
}

std::vector<EventRange> read_event_ranges(const std::string& directory) {
  const std::string path = range_list_path(directory);
  const std::string text =
      read_file_start(path, std::min<uint64_t>(regular_file_size(path).value_or(0), kMaxRangeListBytes));
  std::string_view rest = text;
  shm::take_until(rest, '\n');
  std::vector<EventRange> ranges;
  if (!text.starts_with(checksum_line(rest))) return ranges;
  while (!rest.empty()) {
    std::string_view line = shm::take_until(rest, '\n');
    const std::string_view word = shm::take_until(line, ' ');
    const auto take = [&] { return shm::leading_number(shm::take_until(line, ' ')); };
    EventRange range{{int32_t(take()), int32_t(take()), uint32_t(take())},
                     take(),
                     uint32_t(take()),
                     take(),
                     take(),
                     take(),
                     take()};
    if (word != kHeldWord) range.cause = word;
    while (!line.empty()) range.times.push_back(take());
    if (range.first + range.count > range.first) ranges.push_back(std::move(range));
  }
  return ranges;
}

}  // namespace shmtrace::trace
