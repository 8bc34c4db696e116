#include "collector/trace/trace_reader.h"

#include <sys/stat.h>

#include <algorithm>
#include <deque>
#include <queue>
#include <set>
#include <stdexcept>

#include "collector/trace/file.h"
#include "collector/trace/lane_reader.h"
#include "collector/trace/layout.h"

namespace shmtrace::collector {
namespace {

struct LaneFile {
  LaneId id;
  uint64_t size = 0;
  auto operator<=>(const LaneFile&) const = default;
};

std::vector<LaneFile> find_lanes(const std::string& directory) {
  std::vector<LaneFile> lanes;
  for (const std::string& name : list_directory(directory)) {
    const std::optional<LaneId> id = parse_lane_name(name);
    if (id) lanes.push_back({*id, regular_file_size(join_path(directory, name)).value_or(0)});
  }
  std::sort(lanes.begin(), lanes.end());
  return lanes;
}

std::vector<uint64_t> find_chunks(const std::string& directory) {
  std::vector<uint64_t> numbers;
  for (const std::string& name : list_directory(directory)) {
    if (const auto number = parse_chunk_name(name)) numbers.push_back(*number);
  }
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

bool has_metadata(const std::string& directory) {
  return regular_file_size(join_path(directory, kMetadataName)).has_value();
}

std::string explain_no_trace(const std::string& directory) {
  std::vector<std::string> snapshots = list_directory(directory);
  std::erase_if(snapshots, [](const std::string& name) { return !name.starts_with("snapshot-"); });
  if (snapshots.empty()) {
    return "'" + directory + "' is not a trace: it has no 'metadata' file; " +
           "give the directory that 'shmtrace record' or the collector wrote";
  }
  return "'" + directory +
         "' holds a trigger's snapshots; give one of them: " + join_path(directory, snapshots.front()) +
         (snapshots.size() > 1 ? " to " + snapshots.back() : "");
}

}  // namespace

struct TraceReader::State {
  /// A time and an index into `lanes`, which breaks ties as the writer expects.
  using Key = std::pair<uint64_t, size_t>;

  void open(const std::string& directory) {
    const std::vector<uint64_t> chunks = find_chunks(directory);
    if (has_metadata(directory)) {
      open_trace(directory);
      return;
    }
    bool found = false;
    std::string failure = explain_no_trace(directory);
    for (const uint64_t number : chunks) {
      const std::string chunk = join_path(directory, chunk_name(number));
      try {
        // A chunk that is just being made has neither.
        if (!has_metadata(chunk) && find_lanes(chunk).empty()) continue;
        open_trace(chunk);
        found = true;
      } catch (const std::runtime_error& error) {
        failure = warnings.emplace_back(error.what());
      }
    }
    if (!found) throw std::runtime_error(failure);
  }

  void open_trace(const std::string& directory) {
    struct stat status {};
    if (stat(directory.c_str(), &status) == 0 && !opened.emplace(status.st_dev, status.st_ino).second) return;
    // Sizes first: a live writer declares classes before it uses them, so `metadata` then covers all we read.
    const std::vector<LaneFile> files = find_lanes(directory);
    Metadata metadata = read_metadata(directory);
    if (metadata.damaged_lines != 0) {
      warnings.push_back("the 'metadata' of trace '" + directory + "' is damaged; events may be missing");
    }
    TraceClasses& trace = traces.emplace_back();
    trace.info = std::move(metadata.info);
    trace.all = &classes;
    for (FunctionInfo& function : metadata.functions) trace.functions.push_back({std::move(function)});
    for (const auto& frames : metadata.stacks) {
      Stack& stack = trace.stacks.emplace_back();
      for (const uint32_t frame : frames) stack.push_back(&trace.functions[frame].info);
    }
    for (DeclaredClass& declared : metadata.classes) {
      if (declared.id >= trace.by_id.size()) trace.by_id.resize(size_t{declared.id} + 1);
      const EventClass& type = *classes.insert(std::move(declared.type)).first;
      trace.by_id[declared.id] = {&type, declared.variant, has_stack(type)};
    }
    for (const auto& [id, size] : files) {
      if (size == 0) continue;
      const LaneReader& lane =
          lanes.emplace_back(join_path(directory, lane_name(id)), id, size, trace, warnings);
      waiting.emplace(lane.time(), lanes.size() - 1);
    }
  }

  const Record* next() {
    while (true) {
      if (current != nullptr && current->advance()) {
        const Key key{current->time(), current_index};
        if (waiting.empty() || key < waiting.top()) return current->record();
        waiting.push(key);
      }
      if (waiting.empty()) {
        current = nullptr;
        return nullptr;
      }
      current_index = waiting.top().second;
      waiting.pop();
      current = &lanes[current_index];
      // A lane is first read when the merge reaches it, so that chunks do not all hold buffers at once.
      if (const Record* record = current->record()) return record;
    }
  }

  std::set<std::pair<dev_t, ino_t>> opened;
  std::set<EventClass> classes;
  std::deque<TraceClasses> traces;
  std::deque<LaneReader> lanes;
  std::priority_queue<Key, std::vector<Key>, std::greater<>> waiting;
  LaneReader* current = nullptr;
  size_t current_index = 0;
  std::vector<std::string> warnings;
};

TraceReader::TraceReader(const std::vector<std::string>& directories) : state_(std::make_unique<State>()) {
  if (directories.empty()) throw std::runtime_error("no trace to read; give its directory");
  for (const std::string& directory : directories) state_->open(directory);
}

TraceReader::~TraceReader() = default;

const Record* TraceReader::next() { return state_->next(); }

const TraceInfo& TraceReader::info() const {
  return state_->current != nullptr ? state_->current->info() : state_->traces.front().info;
}

const std::vector<std::string>& TraceReader::warnings() const { return state_->warnings; }

}  // namespace shmtrace::collector
