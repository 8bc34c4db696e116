#include "collector/trace/trace_reader.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <ctime>
#include <deque>
#include <map>
#include <queue>
#include <set>
#include <stdexcept>
#include <utility>

#include "collector/trace/chunk_holes.h"
#include "collector/trace/file.h"
#include "collector/trace/lane_reader.h"
#include "collector/trace/layout.h"
#include "collector/trace/trace_parts.h"

namespace shmtrace::collector {
namespace {

/// Two measurements of one boot's offset from the calendar differ by far less, and those of two boots by
/// more.
constexpr uint64_t kSameBootNs = 1'000'000'000;

struct OpenPart {
  TraceClasses classes;
  uint64_t metadata_size = 0;
  std::map<LaneId, LaneReader> lanes;
  std::set<LaneId> unfinished;
};

/// A trace whose writer is alive.
struct Followed {
  std::string directory;
  size_t part = 0;
  uint64_t chunk = 0;
};

/// Images count up from 1, so a recording's number goes in from the other end.
uint32_t reversed_bits(uint32_t number) {
  uint32_t reversed = 0;
  for (int bit = 0; bit < 32; ++bit) reversed = reversed << 1 | (number >> bit & 1);
  return reversed;
}

}  // namespace

struct TraceReader::State {
  /// A lane, or with none a part to be opened. Ties are broken as the writer expects.
  struct Turn {
    uint64_t time = 0;
    size_t part = 0;
    LaneId id;
    LaneReader* lane = nullptr;
    bool operator>(const Turn& other) const {
      return std::tie(time, part, id) > std::tie(other.time, other.part, other.id);
    }
  };

  void add_directory(const std::string& directory, bool follow) {
    const std::vector<uint64_t> chunks = find_chunks(directory);
    const bool live = follow && is_being_written(directory);
    const size_t parts_before = parts.size();
    uint64_t last_chunk = 0;
    if (metadata_size(directory)) {
      add_part(directory, recording_for(directory), live);
    } else {
      std::optional<uint32_t> recording;
      std::string failure = explain_no_trace(directory);
      uint64_t previous = 0;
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
          last_chunk = number;
        } catch (const std::runtime_error& error) {
          failure = warnings.emplace_back(error.what());
        }
      }
      if (!recording) throw std::runtime_error(failure);
    }
    if (parts.size() == parts_before) return;
    warn_of_missing_lanes(directory, warnings);
    if (live) followed.push_back({directory, parts.size() - 1, last_chunk});
  }

  void find_holes() {
    std::map<std::pair<uint32_t, uint64_t>, size_t> chunks;
    for (size_t i = 0; i < parts.size(); ++i) {
      const std::optional<uint64_t> number = chunk_number(parts[i].directory);
      if (number && !parts[i].files.empty()) chunks[{parts[i].recording, *number}] = i;
    }
    for (auto at = chunks.begin(); at != chunks.end(); ++at) {
      const auto next = std::next(at);
      if (next == chunks.end() || next->first.first != at->first.first) continue;
      if (next->first.second != at->first.second + 1) mark_hole(at->second, next->second);
    }
    may_have_holes = may_have_holes || !followed.empty();
  }

  void mark_hole(size_t before, size_t after) {
    may_have_holes = true;
    parts[before].hole_until = common_time(parts[after], parts[after].begin);
    if (parts[before].is_read) reach_hole(before);
  }

  void reach_hole(size_t index) {
    const Part& part = parts[index];
    if (part.hole_until) holes.reach(index, part.recording, *part.hole_until);
  }

  /// Throws if the directory is not one of our traces.
  uint32_t recording_for(const std::string& directory) {
    TraceInfo info = read_metadata(directory).info;
    auto number = uint32_t(recordings.size());
    if (chunk_number(directory))
      number = rotated.try_emplace({info.host, info.session, info.clock_offset_ns}, number).first->second;
    if (number == recordings.size()) recordings.push_back({std::move(info), 0, reversed_bits(number)});
    return number;
  }

  void add_part(const std::string& directory, uint32_t recording, bool growing) {
    struct stat status {};
    if (stat(directory.c_str(), &status) == 0 && !added.emplace(status.st_dev, status.st_ino).second) return;
    Part part{.directory = directory, .recording = recording, .growing = growing};
    look_at_lanes(part);
    part.begin = begin_of_part(part).value_or(0);
    parts.push_back(std::move(part));
  }

  void share_one_clock() {
    std::vector<TraceSource*> by_boot;
    by_boot.reserve(recordings.size());
    for (TraceSource& recording : recordings) by_boot.push_back(&recording);
    std::ranges::sort(by_boot, {}, [](const TraceSource* each) { return each->info.clock_offset_ns; });
    const int64_t common = by_boot.front()->info.clock_offset_ns;
    std::map<std::string, uint64_t> shift_by_host;
    for (TraceSource* recording : by_boot) {
      const uint64_t own =
          uint64_t(std::exchange(recording->info.clock_offset_ns, common)) - uint64_t(common);
      uint64_t& shift = shift_by_host.try_emplace(recording->info.host, own).first->second;
      if (own - shift > kSameBootNs) shift = own;
      recording->shift = shift;
    }
  }

  uint64_t common_time(const Part& part, uint64_t time) const {
    const uint64_t shift = recordings[part.recording].shift;
    return std::min(time, ~shift) + shift;
  }

  void queue_parts(size_t first) {
    for (size_t i = first; i < parts.size(); ++i) {
      waiting.push({common_time(parts[i], parts[i].begin), i, {}, nullptr});
      for (const LaneFile& file : parts[i].files) total_bytes += file.size;
    }
  }

  /// Opens it, or takes in what it has gained. The sizes of its lanes were taken first: a writer declares
  /// classes before it uses them, so `metadata` then covers all that is read.
  void load_part(size_t index) {
    const Part& part = parts[index];
    OpenPart& open = open_parts[index];
    open.classes.all = &definitions;
    const uint64_t size = metadata_size(part.directory).value_or(UINT64_MAX);
    if (std::exchange(open.metadata_size, size) != size) {
      try {
        Metadata metadata = read_metadata(part.directory);
        if (metadata.damaged_lines != 0)
          warn("the 'metadata' of trace '" + part.directory + "' is damaged; events may be missing");
        open.classes.load(std::move(metadata));
      } catch (const std::runtime_error& error) {
        warn(size == UINT64_MAX ? deleted_message(part.directory) : error.what());
        return close_if_finished(index);
      }
    }
    for (const LaneFile& file : part.files) {
      if (file.size == 0) continue;
      LaneReader& lane = open.lanes
                             .try_emplace(file.id, join_path(part.directory, lane_name(file.id)), file.id,
                                          file.size, open.classes, recordings[part.recording], warnings)
                             .first->second;
      lane.grow(file.size);
      if (open.unfinished.insert(file.id).second) waiting.push({lane.time(), index, file.id, &lane});
    }
    close_if_finished(index);
  }

  void close_if_finished(size_t index) {
    if (!open_parts[index].unfinished.empty() || parts[index].growing) return;
    for (const auto& [id, lane] : open_parts[index].lanes) closed_bytes += lane.position();
    open_parts.erase(index);
    parts[index].is_read = true;
    reach_hole(index);
  }

  static std::string deleted_message(const std::string& directory) {
    return "'" + directory + "' was deleted before it was read to its end; events are missing";
  }

  void warn(const std::string& message) {
    if (std::ranges::find(warnings, message) == warnings.end()) warnings.push_back(message);
  }

  void put_back() {
    if (current.lane != nullptr) waiting.push({current.lane->time(), current.part, current.id, current.lane});
    current.lane = nullptr;
  }

  /// The current lane has advanced, as far as the turn of another or to its end.
  const Record* change_lane() {
    while (true) {
      if (current.lane != nullptr && current.lane->record() == nullptr) {
        current.lane = nullptr;
        open_parts[current.part].unfinished.erase(current.id);
        close_if_finished(current.part);
      }
      put_back();
      if (const Record* gap = may_have_holes ? holes.next(current.part) : nullptr) return gap;
      if (waiting.empty() || waiting.top().time > horizon) return nullptr;
      current = waiting.top();
      waiting.pop();
      if (current.lane == nullptr) {
        load_part(current.part);
      } else if (const Record* record = current.lane->record()) {
        turn_ends = waiting.empty() ? horizon : std::min(horizon, waiting.top().time);
        if (may_have_holes) [[unlikely]] {
          // So that every record comes this way.
          turn_ends = 0;
          holes.watch(*record, parts[current.part].recording);
        }
        return record;
      } else {
        // A lane is first read when the merge reaches it, so that not all hold buffers at once.
        current.lane->advance();
      }
    }
  }

  /// Returns whether it may grow further.
  bool refresh(Followed& trace) {
    const bool live = is_being_written(trace.directory);
    const auto chunk_path = [&](uint64_t number) { return join_path(trace.directory, chunk_name(number)); };
    std::vector<uint64_t> chunks;
    if (trace.chunk != 0 && access(trace.directory.c_str(), R_OK) == 0) chunks = find_chunks(trace.directory);
    std::erase_if(chunks, [&](uint64_t number) { return number <= trace.chunk; });
    if (!chunks.empty() && !metadata_size(chunk_path(chunks.back()))) chunks.pop_back();

    Part& part = parts[trace.part];
    part.growing = live && chunks.empty();
    try {
      look_at_lanes(part);
      if (open_parts.contains(trace.part)) load_part(trace.part);
    } catch (const std::runtime_error&) {
      // A writer that ends removes its last chunk if that is empty.
      if (live || !part.files.empty()) warn(deleted_message(part.directory));
      part.growing = false;
      if (open_parts.contains(trace.part)) close_if_finished(trace.part);
    }
    const size_t parts_before = parts.size();
    for (const uint64_t number : chunks) {
      const bool skips = number != trace.chunk + 1;
      if (skips) warn(deleted_message(chunk_path(trace.chunk + 1)));
      trace.chunk = number;
      added.clear();  // The inode of a deleted chunk may be used again.
      try {
        add_part(chunk_path(number), part.recording, live && number == chunks.back());
        if (skips) mark_hole(trace.part, parts.size() - 1);
        trace.part = parts.size() - 1;
      } catch (const std::runtime_error&) {
        warn(deleted_message(chunk_path(number)));
      }
    }
    queue_parts(parts_before);
    return live;
  }

  std::deque<TraceSource> recordings;
  std::map<std::tuple<std::string, std::string, int64_t>, uint32_t> rotated;
  std::deque<Part> parts;
  std::set<std::pair<dev_t, ino_t>> added;
  std::vector<Followed> followed;
  size_t first_unmeasured = 0;
  uint64_t end_time = 0;
  bool may_have_holes = false;
  ChunkHoles holes;

  Definitions definitions;
  std::map<size_t, OpenPart> open_parts;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> waiting;
  Turn current;
  uint64_t turn_ends = 0;  ///< Before this time, the current lane goes first.
  uint64_t horizon = UINT64_MAX;
  uint64_t total_bytes = 0;
  uint64_t closed_bytes = 0;
  std::vector<std::string> warnings;
};

TraceReader::TraceReader(const std::vector<std::string>& directories, bool follow)
    : state_(std::make_unique<State>()) {
  if (directories.empty()) throw std::runtime_error("no trace to read; give its directory");
  for (const std::string& directory : directories) {
    if (regular_file_size(directory))
      throw std::runtime_error("'" + directory +
                               "' is not a trace: it is a file, and a trace is a directory");
    state_->add_directory(directory, follow);
  }
  state_->share_one_clock();
  state_->find_holes();
  state_->queue_parts(0);
}

TraceReader::TraceReader(std::unique_ptr<State> state) : state_(std::move(state)) {}

TraceReader::~TraceReader() = default;

std::unique_ptr<TraceReader> TraceReader::again() const {
  auto state = std::make_unique<State>();
  state->recordings = state_->recordings;
  state->parts = state_->parts;
  state->may_have_holes = state_->may_have_holes;
  state->queue_parts(0);
  return std::unique_ptr<TraceReader>(new TraceReader(std::move(state)));
}

const Record* TraceReader::next() {
  LaneReader* lane = state_->current.lane;
  if (lane != nullptr && lane->advance() && lane->time() < state_->turn_ends) [[likely]]
    return lane->record();
  return state_->change_lane();
}

const EventClass& TraceReader::intern(EventClass type) {
  return *state_->definitions.classes.insert(std::move(type)).first;
}

uint32_t TraceReader::recording_count() const { return uint32_t(state_->recordings.size()); }

uint32_t TraceReader::recording() const {
  return state_->parts.empty() ? 0 : state_->parts[state_->current.part].recording;
}

uint32_t TraceReader::recording_of(Origin origin) const {
  const uint32_t last = recording_count() - 1;
  return last == 0 ? 0 : std::min(last, reversed_bits(origin.image) & (std::bit_ceil(last + 1) - 1));
}

const TraceInfo& TraceReader::info(uint32_t recording) const { return state_->recordings[recording].info; }

uint64_t TraceReader::begin_time() const {
  const std::unique_ptr<TraceReader> reader = again();
  const Record* first = reader->next();
  if (first == nullptr) return 0;
  return std::holds_alternative<Gap>(*first) ? std::get<Gap>(*first).begin : std::get<Event>(*first).time;
}

uint64_t TraceReader::end_time() {
  State& state = *state_;
  for (size_t i = state.first_unmeasured; i < state.parts.size(); ++i) {
    Part& part = state.parts[i];
    if (i == state.first_unmeasured && !part.growing) ++state.first_unmeasured;
    for (LaneFile& file : part.files) {
      if (file.measured.size < file.size)
        file.measured =
            measure_lane(join_path(part.directory, lane_name(file.id)), file.id, file.measured, file.size);
      if (file.size != 0)
        state.end_time = std::max(state.end_time, state.common_time(part, file.measured.end_time));
    }
  }
  return state.end_time;
}

double TraceReader::share_read() const {
  uint64_t bytes = state_->closed_bytes;
  for (const auto& [index, part] : state_->open_parts) {
    for (const auto& [id, lane] : part.lanes) bytes += lane.position();
  }
  return bytes >= state_->total_bytes ? 1 : double(bytes) / double(state_->total_bytes);
}

bool TraceReader::refresh() {
  state_->turn_ends = 0;
  std::erase_if(state_->followed, [&](Followed& trace) { return !state_->refresh(trace); });
  return !state_->followed.empty();
}

uint64_t TraceReader::live_time() const {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return state_->common_time(state_->parts[state_->followed.front().part],
                             uint64_t(now.tv_sec) * 1'000'000'000 + uint64_t(now.tv_nsec));
}

void TraceReader::hold_back_after(uint64_t time) {
  state_->horizon = time;
  state_->turn_ends = 0;
}

const std::vector<std::string>& TraceReader::warnings() const { return state_->warnings; }

}  // namespace shmtrace::collector
