// Reads and writes a chunk's list of stream sizes.
#include "trace/ctf/stream_sizes.h"

#include <fcntl.h>

#include <fmt/core.h>
#include "shm/text.h"
#include "trace/ctf/file.h"

namespace shmtrace::trace {
namespace {

constexpr std::string_view kStreamListName = "streams";
constexpr size_t kMaxStreamListBytes = size_t{16} << 20;

}  // namespace

StreamSizes stream_sizes_of(const Checkpoint& checkpoint) {
  StreamSizes sizes;
  for (size_t kind = 0; kind < kLaneKinds; ++kind) {
    for (size_t index = 0; index < checkpoint.lanes[kind].size(); ++index)
      sizes[{LaneKind(kind), index}] = checkpoint.lanes[kind][index].size;
  }
  return sizes;
}

// A reader takes each size as a lower bound. So a list that is torn, or older than the streams, does no harm.
void write_stream_sizes(const std::string& chunk_directory, const StreamSizes& sizes) {
  std::string text;
  for (const auto& [lane, size] : sizes) text += fmt::format("{} {}\n", lane_name(lane), size);
  const std::string extras = join_path(chunk_directory, kExtrasName);
  make_directory(extras);
  File(join_path(extras, kStreamListName), O_WRONLY | O_CREAT | O_TRUNC).write_at(0, text);
}

StreamSizes read_stream_sizes(const std::string& chunk_directory) {
  const std::string text = read_file_start(
      join_path(join_path(chunk_directory, kExtrasName), kStreamListName), kMaxStreamListBytes);
  StreamSizes sizes;
  for (std::string_view rest = text; rest.find('\n') != std::string_view::npos;) {
    std::string_view line = shm::take_until(rest, '\n');
    if (const auto lane = parse_lane_name(shm::take_until(line, ' ')))
      sizes[*lane] = shm::leading_number(line);
  }
  return sizes;
}

}  // namespace shmtrace::trace
