// Lists traces' chunks and stream files, checks their sizes, and puts them on one clock.
#include "trace/ctf/trace_parts.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <ctime>
#include <map>
#include <set>
#include <stdexcept>
#include <utility>

#include "trace/ctf/checkpoint.h"
#include "trace/ctf/file.h"
#include "trace/ctf/joined_snapshots.h"

namespace shmtrace::trace {
namespace {

/// Two measurements of one boot's offset from the calendar differ by far less, and those of two boots by
/// more.
constexpr uint64_t kSameBootNs = 1'000'000'000;

/// Images count up from 1, so a recording's number goes in from the other end.
uint32_t reversed_bits(uint32_t number) {
  uint32_t reversed = 0;
  for (int bit = 0; bit < 32; ++bit) reversed = reversed << 1 | (number >> bit & 1);
  return reversed;
}

std::vector<uint64_t> find_chunks(const std::string& directory) {
  std::vector<uint64_t> numbers;
  for (const std::string& name : list_directory(directory)) {
    if (const auto number = parse_chunk_name(name)) numbers.push_back(*number);
  }
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

bool is_being_written(const std::string& directory) {
  return access(directory.c_str(), R_OK) == 0 && !File(directory, O_RDONLY | O_DIRECTORY).try_lock();
}

std::optional<uint64_t> chunk_number(std::string_view directory) {
  while (directory.ends_with('/')) directory.remove_suffix(1);
  return parse_chunk_name(directory.substr(directory.rfind('/') + 1));
}

std::string missing_message(const std::string& path) {
  return fmt::format("'{}' is missing, and its events with it", path);
}

std::string explain_no_trace(const std::string& directory) {
  std::vector<std::string> names = list_directory(directory);
  // LTTng's `metadata` lies several levels down.
  for (const char* domain : {"ust/uid", "ust/pid", "kernel/metadata"}) {
    if (access(join_path(directory, domain).c_str(), F_OK) == 0)
      return fmt::format("'{}' is a CTF trace from another tracer, LTTng; read it with babeltrace2",
                         directory);
  }
  std::erase_if(names, [&](const std::string& name) { return !metadata_size(join_path(directory, name)); });
  if (names.empty()) {
    return fmt::format(
        "'{}' is not a trace: it has no 'metadata' file; give the directory that 'shmtrace record' or the "
        "collector wrote",
        directory);
  }
  const bool snapshots = names.front().starts_with(kSnapshotPrefix);
  return fmt::format("'{}{}; give one of them: {}{}", directory,
                     snapshots ? "' holds a trigger's snapshots" : "' is not a trace, but holds some",
                     join_path(directory, names.front()), names.size() > 1 ? " to " + names.back() : "");
}

/// Of a growing part it takes only whole packets.
void look_at_lanes(Part& part) {
  for (const std::string& name : list_directory(part.directory)) {
    const std::optional<LaneId> id = parse_lane_name(name);
    if (!id) continue;
    const std::string path = part.path_of(*id);
    const uint64_t size = regular_file_size(path).value_or(0);
    auto file = std::ranges::lower_bound(part.files, *id, {}, &LaneFile::id);
    if (file == part.files.end() || file->id != *id) file = part.files.insert(file, {*id});
    if (size <= file->size) continue;
    if (part.growing) file->measured = measure_lane(path, *id, file->measured, size);
    file->size = part.growing ? file->measured.size : size;
  }
}

uint64_t begin_of_part(const Part& part) {
  std::optional<uint64_t> begin;
  for (const LaneFile& file : part.files) {
    if (file.size == 0) continue;
    const uint64_t time = begin_of_lane(part.path_of(file.id), file.id);
    begin = std::min(begin.value_or(time), time);
  }
  return begin.value_or(0);
}

}  // namespace

std::optional<uint64_t> metadata_size(const std::string& directory) {
  return regular_file_size(join_path(directory, kMetadataName));
}

TraceParts::TraceParts(const std::vector<std::string>& directories, bool follow) {
  if (directories.empty()) throw std::runtime_error("no trace to read; give its directory");
  add_directories(directories, follow);
  share_one_clock();
  find_holes();
}

void TraceParts::add_directories(const std::vector<std::string>& directories, bool follow) {
  std::vector<std::vector<EventRange>> ranges(directories.size());
  for (size_t i = 0; directories.size() > 1 && i < directories.size(); ++i)
    ranges[i] = read_event_ranges(directories[i]);
  const std::vector<size_t> groups = group_by_common_events(ranges);
  std::vector<std::optional<uint32_t>> recording_of_group(directories.size());
  for (size_t i = 0; i < directories.size(); ++i) {
    const size_t part = parts_.size();
    add_directory(directories[i], follow, recording_of_group[groups[i]]);
    if (parts_.size() == part || std::ranges::count(groups, groups[i]) == 1) continue;
    recording_of_group[groups[i]] = parts_[part].recording;
    parts_[part].ranges = std::make_shared<std::vector<EventRange>>(std::move(ranges[i]));
  }
}

void TraceParts::add_directory(const std::string& directory, bool follow, std::optional<uint32_t> recording) {
  if (regular_file_size(directory))
    throw std::runtime_error(
        fmt::format("'{}' is not a trace: it is a file, and a trace is a directory", directory));
  const std::vector<uint64_t> chunks = find_chunks(directory);
  const size_t parts_before = parts_.size();
  const bool live = follow && is_being_written(directory);
  uint64_t last_chunk = 0;
  if (metadata_size(directory)) {
    add_part(directory, recording ? *recording : recording_for(directory), live);
  } else {
    last_chunk = add_chunks(directory, chunks, live);
  }
  if (parts_.size() == parts_before) return;
  check_last_chunk(directory);
  if (live) followed_.push_back({directory, parts_.size() - 1, last_chunk});
}

uint64_t TraceParts::add_chunks(const std::string& directory, const std::vector<uint64_t>& chunks,
                                bool live) {
  std::optional<uint32_t> recording;
  std::string failure;
  uint64_t previous = 0;
  uint64_t last = 0;
  for (const uint64_t number : chunks) {
    const std::string chunk = join_path(directory, chunk_name(number));
    try {
      // A chunk that is just being made is empty.
      if (!metadata_size(chunk) && list_directory(chunk).empty()) continue;
      if (previous != 0 && number != previous + 1)
        warn(missing_message(join_path(directory, chunk_name(previous + 1))));
      previous = number;
      if (!recording || !has_our_metadata(chunk)) recording = recording_for(chunk);
      add_part(chunk, *recording, live && number == chunks.back());
      last = number;
    } catch (const std::runtime_error& error) {
      failure = warnings_.emplace_back(error.what());
    }
  }
  if (!recording) throw std::runtime_error(failure.empty() ? explain_no_trace(directory) : failure);
  return last;
}

void TraceParts::add_part(const std::string& directory, uint32_t recording, bool growing) {
  struct stat status {};
  if (stat(directory.c_str(), &status) == 0 && !added_.emplace(status.st_dev, status.st_ino).second) return;
  Part part{.directory = directory, .recording = recording, .growing = growing};
  check_streams(directory, read_stream_sizes(directory));
  look_at_lanes(part);
  part.begin = begin_of_part(part);
  parts_.push_back(std::move(part));
}

uint32_t TraceParts::recording_for(const std::string& directory) {
  TraceInfo info = read_metadata(directory).info;
  auto number = uint32_t(recordings_.size());
  if (chunk_number(directory))
    number = rotated_.try_emplace({info.host, info.session, info.clock_offset_ns}, number).first->second;
  if (number == recordings_.size())
    recordings_.push_back({std::move(info), 0, reversed_bits(number), directory});
  return number;
}

uint32_t TraceParts::recording_of(Origin origin) const {
  const auto last = uint32_t(recordings_.size() - 1);
  return last == 0 ? 0 : std::min(last, reversed_bits(origin.image) & (std::bit_ceil(last + 1) - 1));
}

// The checkpoint describes the chunk that was written last, or the whole trace if it is not rotated.
void TraceParts::check_last_chunk(const std::string& directory) {
  const std::optional<Checkpoint> checkpoint = read_checkpoint(directory);
  if (!checkpoint) return;
  const StreamSizes sizes = stream_sizes_of(*checkpoint);
  if (checkpoint->chunk == 0) return check_streams(directory, sizes);
  check_streams(join_path(directory, chunk_name(checkpoint->chunk)), sizes);

  // A live writer may have moved on since its checkpoint was read, and removed that chunk for --keep.
  const uint64_t last_with_data = checkpoint->chunk - (sizes.empty() ? 1 : 0);
  const std::vector<uint64_t> chunks = find_chunks(directory);
  if (!chunks.empty() && chunks.back() < last_with_data)
    warn(missing_message(join_path(directory, chunk_name(last_with_data))));
}

// `sizes` must be read before this looks at the files, since those of a live trace grow.
void TraceParts::check_streams(const std::string& directory, const StreamSizes& sizes) {
  for (const auto& [id, expected] : sizes) {
    const std::string path = join_path(directory, lane_name(id));
    const std::optional<uint64_t> size = regular_file_size(path);
    // A chunk that --keep is removing loses its `metadata` first.
    if (size >= expected || !metadata_size(directory)) continue;
    if (!size) {
      warn(missing_message(path));
    } else if (measure_lane(path, id, {}, *size).size == *size) {
      // A cut inside a packet is left to the LaneReader, which can say where it is.
      warn(fmt::format("'{}' is cut short at byte {} of {}; the events after the cut are missing", path,
                       *size, expected));
    }
  }
}

void TraceParts::share_one_clock() {
  std::vector<Recording*> by_boot;
  by_boot.reserve(recordings_.size());
  for (Recording& recording : recordings_) by_boot.push_back(&recording);
  std::ranges::sort(by_boot, {}, [](const Recording* each) { return each->info.clock_offset_ns; });
  const int64_t common = by_boot.front()->info.clock_offset_ns;
  std::map<std::string, uint64_t> shift_by_host;
  for (Recording* recording : by_boot) {
    const uint64_t own = uint64_t(std::exchange(recording->info.clock_offset_ns, common)) - uint64_t(common);
    uint64_t& shift = shift_by_host.try_emplace(recording->info.host, own).first->second;
    if (own - shift > kSameBootNs) shift = own;
    recording->shift = shift;
  }
}

uint64_t TraceParts::common_time(const Part& part, uint64_t time) const {
  const uint64_t shift = recordings_[part.recording].shift;
  return std::min(time, ~shift) + shift;
}

uint64_t TraceParts::end_time() {
  for (size_t i = first_unmeasured_; i < parts_.size(); ++i) {
    Part& part = parts_[i];
    if (i == first_unmeasured_ && !part.growing) ++first_unmeasured_;
    for (LaneFile& file : part.files) {
      if (file.measured.size < file.size)
        file.measured = measure_lane(part.path_of(file.id), file.id, file.measured, file.size);
      if (file.size != 0) end_time_ = std::max(end_time_, common_time(part, file.measured.end_time));
    }
  }
  return end_time_;
}

uint64_t TraceParts::live_time() const {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return common_time(parts_[followed_.front().part],
                     uint64_t(now.tv_sec) * 1'000'000'000 + uint64_t(now.tv_nsec));
}

void TraceParts::find_holes() {
  std::map<std::pair<uint32_t, uint64_t>, size_t> chunks;
  std::set<std::pair<uint32_t, uint64_t>> empty_chunks;  // `rotate` makes these in an idle session.
  for (size_t i = 0; i < parts_.size(); ++i) {
    const std::optional<uint64_t> number = chunk_number(parts_[i].directory);
    if (!number) continue;
    if (parts_[i].files.empty()) {
      if (read_stream_sizes(parts_[i].directory).empty()) empty_chunks.emplace(parts_[i].recording, *number);
      continue;
    }
    const auto [chunk, is_new] = chunks.try_emplace({parts_[i].recording, *number}, i);
    if (!is_new && !twin_chunks_) twin_chunks_.emplace(parts_[chunk->second].directory, parts_[i].directory);
    chunk->second = i;
  }
  for (auto at = chunks.begin(); at != chunks.end(); ++at) {
    const auto next = std::next(at);
    if (next == chunks.end() || next->first.first != at->first.first) continue;
    uint64_t expected = at->first.second + 1;
    while (empty_chunks.contains({at->first.first, expected})) ++expected;
    if (next->first.second > expected) mark_hole(at->second, next->second);
  }
  may_have_holes_ = may_have_holes_ || is_live();
}

void TraceParts::mark_hole(size_t before, size_t after) {
  may_have_holes_ = true;
  parts_[before].hole_until = common_time(parts_[after], parts_[after].begin);
}

std::vector<TraceParts::Change> TraceParts::refresh() {
  std::vector<Change> changes;
  for (Followed& trace : std::exchange(followed_, {})) {
    // Asked first, so that the last look comes after the last write.
    const bool live = is_being_written(trace.directory);
    changes.push_back(refresh(trace, live));
    if (!live && access(trace.directory.c_str(), R_OK) == 0) check_last_chunk(trace.directory);
    if (live) followed_.push_back(std::move(trace));
  }
  return changes;
}

TraceParts::Change TraceParts::refresh(Followed& trace, bool live) {
  const auto chunk_path = [&](uint64_t number) { return join_path(trace.directory, chunk_name(number)); };
  std::vector<uint64_t> chunks;
  if (trace.chunk != 0 && access(trace.directory.c_str(), R_OK) == 0) chunks = find_chunks(trace.directory);
  std::erase_if(chunks, [&](uint64_t number) { return number <= trace.chunk; });
  if (!chunks.empty() && !metadata_size(chunk_path(chunks.back()))) chunks.pop_back();

  Change change{trace.part};
  Part& part = parts_[trace.part];
  part.growing = live && chunks.empty();
  try {
    if (!part.growing) check_streams(part.directory, read_stream_sizes(part.directory));
    look_at_lanes(part);
  } catch (const std::runtime_error&) {
    // A writer that ends removes its last chunk if that is empty.
    if (trace.chunk == 0 && metadata_size(chunk_path(1))) {
      warn(fmt::format("'{}' has had its first 'rotate', which moved its files; follow it again for the rest",
                       trace.directory));
    } else if (live || !part.files.empty()) {
      warn_deleted(part.directory);
    }
    part.growing = false;
    change.is_deleted = true;
  }
  for (const uint64_t number : chunks) {
    const bool skips = number != trace.chunk + 1;
    if (skips) warn_deleted(chunk_path(trace.chunk + 1));
    trace.chunk = number;
    added_.clear();  // The inode of a deleted chunk may be used again.
    try {
      add_part(chunk_path(number), part.recording, live && number == chunks.back());
      if (skips) mark_hole(trace.part, parts_.size() - 1);
      trace.part = parts_.size() - 1;
    } catch (const std::runtime_error&) {
      warn_deleted(chunk_path(number));
    }
  }
  return change;
}

void TraceParts::warn(const std::string& message) {
  if (std::ranges::find(warnings_, message) == warnings_.end()) warnings_.push_back(message);
}

void TraceParts::warn_deleted(const std::string& directory) {
  warn(fmt::format("'{}' was deleted before it was read to its end; events are missing", directory));
}

}  // namespace shmtrace::trace
