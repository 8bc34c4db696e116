#include "collector/trace/trace_parts.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "collector/trace/checkpoint.h"
#include "collector/trace/file.h"

namespace shmtrace::collector {

std::vector<uint64_t> find_chunks(const std::string& directory) {
  std::vector<uint64_t> numbers;
  for (const std::string& name : list_directory(directory)) {
    if (const auto number = parse_chunk_name(name)) numbers.push_back(*number);
  }
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

std::optional<uint64_t> metadata_size(const std::string& directory) {
  return regular_file_size(join_path(directory, kMetadataName));
}

bool is_being_written(const std::string& directory) {
  return access(directory.c_str(), R_OK) == 0 && !File(directory, O_RDONLY | O_DIRECTORY).try_lock();
}

std::optional<uint64_t> chunk_number(std::string_view directory) {
  while (directory.ends_with('/')) directory.remove_suffix(1);
  return parse_chunk_name(directory.substr(directory.rfind('/') + 1));
}

std::string missing_message(const std::string& path) {
  return "'" + path + "' is missing, and its events with it";
}

void warn_of_missing_lanes(const std::string& directory, std::vector<std::string>& warnings) {
  const std::optional<Checkpoint> checkpoint = read_checkpoint(directory);
  if (!checkpoint) return;
  const std::string last =
      checkpoint->chunk == 0 ? directory : join_path(directory, chunk_name(checkpoint->chunk));
  for (size_t kind = 0; kind < kLaneKinds; ++kind) {
    for (size_t index = 0; index < checkpoint->lanes[kind].size(); ++index) {
      const std::string path = join_path(last, lane_name({LaneKind(kind), index}));
      if (!regular_file_size(path) && metadata_size(last)) warnings.push_back(missing_message(path));
    }
  }
}

std::string explain_no_trace(const std::string& directory) {
  std::vector<std::string> names = list_directory(directory);
  // LTTng's `metadata` lies several levels down.
  for (const char* domain : {"ust/uid", "ust/pid", "kernel/metadata"}) {
    if (access(join_path(directory, domain).c_str(), F_OK) == 0)
      return "'" + directory + "' is a CTF trace from another tracer, LTTng; read it with babeltrace2";
  }
  std::erase_if(names, [&](const std::string& name) { return !metadata_size(join_path(directory, name)); });
  if (names.empty()) {
    return "'" + directory + "' is not a trace: it has no 'metadata' file; " +
           "give the directory that 'shmtrace record' or the collector wrote";
  }
  const bool snapshots = names.front().starts_with("snapshot-");
  return "'" + directory +
         (snapshots ? "' holds a trigger's snapshots" : "' is not a trace, but holds some") +
         "; give one of them: " + join_path(directory, names.front()) +
         (names.size() > 1 ? " to " + names.back() : "");
}

void look_at_lanes(Part& part) {
  for (const std::string& name : list_directory(part.directory)) {
    const std::optional<LaneId> id = parse_lane_name(name);
    if (!id) continue;
    const std::string path = join_path(part.directory, name);
    const uint64_t size = regular_file_size(path).value_or(0);
    auto file = std::ranges::lower_bound(part.files, *id, {}, &LaneFile::id);
    if (file == part.files.end() || file->id != *id) file = part.files.insert(file, {*id});
    if (size <= file->size) continue;
    if (part.growing) file->measured = measure_lane(path, *id, file->measured, size);
    file->size = part.growing ? file->measured.size : size;
  }
}

std::optional<uint64_t> begin_of_part(const Part& part) {
  std::optional<uint64_t> begin;
  for (const LaneFile& file : part.files) {
    if (file.size == 0) continue;
    const uint64_t time = begin_of_lane(join_path(part.directory, lane_name(file.id)), file.id);
    begin = std::min(begin.value_or(time), time);
  }
  return begin;
}

}  // namespace shmtrace::collector
