// Merges the stream files of all traces and chunks by time.
#include "trace/ctf/trace_reader.h"

#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <queue>
#include <set>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "shm/text.h"
#include "trace/ctf/chunk_holes.h"
#include "trace/ctf/chunk_seams.h"
#include "trace/ctf/joined_snapshots.h"
#include "trace/ctf/lane_reader.h"
#include "trace/ctf/trace_parts.h"

namespace shmtrace::trace {
namespace {

struct OpenPart {
  TraceClasses classes;
  uint64_t metadata_size = 0;
  std::map<LaneId, LaneReader> lanes;
  std::set<LaneId> unfinished;
};

}  // namespace

/// Merges the lanes of all parts by time.
struct TraceReader::State {
  /// An entry of the merge's queue: a lane, or if that is null, a part to be opened. Ties are broken as the
  /// writer expects.
  struct Turn {
    uint64_t time = 0;
    size_t part = 0;
    LaneId id;
    LaneReader* lane = nullptr;
    bool operator>(const Turn& other) const {
      return std::tie(time, part, id) > std::tie(other.time, other.part, other.id);
    }
  };

  State(TraceParts found, std::shared_ptr<Namer> namer) : parts(std::move(found)) {
    definitions.namer = std::move(namer);
    queue_parts(0);
    for (size_t i = 0; i < parts.size(); ++i) {
      if (parts[i].ranges != nullptr) join(i);
    }
    joined.find_gaps();
  }

  void join(size_t index) {
    const Part& part = parts[index];
    std::vector<EventRange> ranges = *part.ranges;
    for (EventRange& range : ranges) {
      range.origin.image ^= parts.recordings()[part.recording].image_mask;
      range.begin = parts.common_time(part, range.begin);
      range.end = parts.common_time(part, range.end);
      for (uint64_t& time : range.times) time = parts.common_time(part, time);
    }
    joined.add_part(index, std::move(ranges));
  }

  void queue_parts(size_t first) {
    for (size_t i = first; i < parts.size(); ++i) {
      waiting.push({parts.common_time(parts[i], parts[i].begin), i, {}, nullptr});
      for (const LaneFile& file : parts[i].files) total_bytes += file.size;
    }
  }

  /// Opens a part, or takes in what it has gained. The sizes of its lanes were taken first: a writer declares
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
          parts.warn("the 'metadata' of trace '" + part.directory + "' is damaged; events may be missing");
        open.classes.load(std::move(metadata));
      } catch (const std::runtime_error& error) {
        size == UINT64_MAX ? parts.warn_deleted(part.directory) : parts.warn(error.what());
        return close_if_finished(index);
      }
    }
    for (const LaneFile& file : part.files) {
      if (file.size == 0) continue;
      LaneReader& lane = open.lanes
                             .try_emplace(file.id, part.path_of(file.id), file.id, file.size, open.classes,
                                          parts.recordings()[part.recording], parts.warnings())
                             .first->second;
      lane.grow(file.size);
      if (!shortcut.empty()) {
        const auto lane_of = [](const Stop& stop) {
          return std::pair<size_t, LaneId>(stop.place.part,
                                           {LaneKind(stop.place.lane_kind), stop.place.lane_index});
        };
        // Not equal_range, whose result clang 14 cannot compile.
        const std::pair<size_t, LaneId> wanted(index, file.id);
        lane.skip_by({std::ranges::lower_bound(shortcut, wanted, {}, lane_of),
                      std::ranges::upper_bound(shortcut, wanted, {}, lane_of)});
      }
      if (open.unfinished.insert(file.id).second) waiting.push({lane.time(), index, file.id, &lane});
    }
    close_if_finished(index);
  }

  void close_if_finished(size_t index) {
    if (!open_parts[index].unfinished.empty() || parts[index].growing) return;
    for (const auto& [id, lane] : open_parts[index].lanes) closed_bytes += lane.position();
    open_parts.erase(index);
    read_parts.insert(index);
    reach_hole(index);
  }

  void reach_hole(size_t index) {
    const Part& part = parts[index];
    if (part.hole_until) holes.reach(index, part.recording, *part.hole_until);
  }

  void put_back() {
    if (current.lane != nullptr) waiting.push({current.lane->time(), current.part, current.id, current.lane});
    current.lane = nullptr;
  }

  /// Picks the next lane, once the current one has ended or has passed the time of another's next record.
  const Record* change_lane() {
    while (true) {
      if (current.lane != nullptr && current.lane->record() == nullptr) {
        current.lane = nullptr;
        open_parts[current.part].unfinished.erase(current.id);
        close_if_finished(current.part);
      }
      put_back();
      if (const Record* gap = parts.may_have_holes() ? holes.next(current.part) : nullptr) return gap;
      if (joined.is_used()) [[unlikely]] {
        const uint64_t next_time = waiting.empty() ? horizon : std::min(horizon, waiting.top().time);
        if (const Record* record = joined.next_before(next_time, current.part)) return record;
      }
      if (waiting.empty() || waiting.top().time > horizon) return nullptr;
      current = waiting.top();
      waiting.pop();
      if (current.lane == nullptr) {
        load_part(current.part);
      } else if (const Record* record = current.lane->record()) {
        turn_ends = waiting.empty() ? horizon : std::min(horizon, waiting.top().time);
        if (parts.may_have_holes() || joined.is_used()) [[unlikely]] {
          // So that every record comes this way.
          turn_ends = 0;
          if (parts.may_have_holes()) holes.watch(*record, parts[current.part].recording);
        }
        return record;
      } else {
        // A lane is first read when the merge reaches it, so that not all hold buffers at once.
        current.lane->advance();
      }
    }
  }

  /// The slow path of next(), which sees every gap and note. `advanced`: the current lane has moved on
  /// already.
  const Record* next_carefully(bool advanced) {
    const Record* record = nullptr;
    do {
      LaneReader* lane = current.lane;
      const bool has_record = lane != nullptr && (std::exchange(advanced, false) || lane->advance());
      record = has_record && lane->time() < turn_ends ? lane->record() : change_lane();
    } while (record != nullptr && (seams.is_repeat(*record, current.part) ||
                                   (joined.is_used() && joined.holds_back(*record, current.part))));
    if (const auto* event = std::get_if<Event>(record)) learn_from(*event);
    return record;
  }

  void learn_from(const Event& event) {
    saw_fibers |= event.type->role == Role::kFibers;
    if (event.type->role == Role::kUnpatched && !event.values.empty())
      unpatched.emplace(std::string_view(event.values[0].data, event.values[0].size));
  }

  void refresh() {
    turn_ends = 0;
    const size_t parts_before = parts.size();
    for (const auto [part, is_deleted] : parts.refresh()) {
      if (open_parts.contains(part)) {
        is_deleted ? close_if_finished(part) : load_part(part);
      } else if (read_parts.contains(part)) {
        reach_hole(part);
      }
    }
    queue_parts(parts_before);
  }

  TraceParts parts;
  Shortcut shortcut;
  ChunkHoles holes;
  ChunkSeams seams;
  JoinedSnapshots joined;
  Definitions definitions;
  std::map<size_t, OpenPart> open_parts;
  std::set<size_t> read_parts;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> waiting;
  Turn current;
  uint64_t turn_ends = 0;  ///< Before this time, the current lane goes first.
  uint64_t horizon = UINT64_MAX;
  bool saw_fibers = false;
  std::set<std::string> unpatched;
  uint64_t total_bytes = 0;
  uint64_t closed_bytes = 0;
};

TraceReader::TraceReader(const std::vector<std::string>& directories, bool follow,
                         std::shared_ptr<Namer> namer)
    : state_(std::make_unique<State>(TraceParts(directories, follow), std::move(namer))) {}

TraceReader::TraceReader(std::unique_ptr<State> state) : state_(std::move(state)) {}

TraceReader::~TraceReader() = default;

std::unique_ptr<TraceReader> TraceReader::again() const {
  return std::unique_ptr<TraceReader>(
      new TraceReader(std::make_unique<State>(state_->parts, state_->definitions.namer)));
}

const Record* TraceReader::next() {
  LaneReader* lane = state_->current.lane;
  const bool advanced = lane != nullptr && lane->advance_quickly();
  if (advanced && lane->time() < state_->turn_ends) [[likely]]
    return lane->record();
  return state_->next_carefully(advanced);
}

bool TraceReader::next_into(Event& event, shm::FieldValue* values) {
  LaneReader* lane = state_->current.lane;
  return lane != nullptr && lane->advance_into(event, values, state_->turn_ends);
}

const EventClass& TraceReader::intern(EventClass type) {
  infer_roles(type);
  return *state_->definitions.classes.insert(std::move(type)).first;
}

bool TraceReader::saw_fibers() const { return state_->saw_fibers; }

const std::set<std::string>& TraceReader::unpatched() const { return state_->unpatched; }

uint32_t TraceReader::recording_count() const { return uint32_t(state_->parts.recordings().size()); }

size_t TraceReader::part() const { return state_->current.part; }

uint32_t TraceReader::recording() const {
  return state_->parts.size() == 0 ? 0 : state_->parts[part()].recording;
}

const std::string& TraceReader::directory_of_part(size_t part) const { return state_->parts[part].directory; }

uint32_t TraceReader::recording_of(Origin origin) const { return state_->parts.recording_of(origin); }

Origin TraceReader::as_recorded(Origin origin, uint32_t recording) const {
  origin.image ^= state_->parts.recordings()[recording].image_mask;
  return origin;
}

const std::string& TraceReader::directory(uint32_t recording) const {
  return state_->parts.recordings()[recording].directory;
}

uint64_t TraceReader::shift_of(uint32_t recording) const {
  return state_->parts.recordings()[recording].shift;
}

const std::optional<TwinChunks>& TraceReader::twin_chunks() const { return state_->parts.twin_chunks(); }

const TraceInfo& TraceReader::info(uint32_t recording) const {
  return state_->parts.recordings()[recording].info;
}

uint64_t TraceReader::begin_time() const {
  const std::unique_ptr<TraceReader> reader = again();
  const Record* first = reader->next();
  return first != nullptr ? time_of(*first) : 0;
}

uint64_t TraceReader::end_time() { return state_->parts.end_time(); }

Place TraceReader::place() const {
  Place place = state_->current.lane->place();
  place.part = uint32_t(state_->current.part);
  return place;
}

void TraceReader::skip_by(Shortcut shortcut) { state_->shortcut = std::move(shortcut); }

std::optional<uint64_t> TraceReader::fingerprint() const {
  const TraceParts& parts = state_->parts;
  if (parts.may_have_holes() || parts.recordings().size() != 1 || state_->joined.is_used())
    return std::nullopt;
  uint64_t hash = shm::kHashSeed;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].files.empty()) continue;  // A writer that ends removes its last chunk if that is empty.
    hash = shm::hash_word(metadata_size(parts[i].directory).value_or(0), hash);
    for (const LaneFile& file : parts[i].files) {
      struct stat status {};
      if (stat(parts[i].path_of(file.id).c_str(), &status) != 0) return std::nullopt;
      for (const uint64_t word : {uint64_t(file.id.kind), file.id.index, file.size,
                                  uint64_t(status.st_mtim.tv_sec), uint64_t(status.st_mtim.tv_nsec)})
        hash = shm::hash_word(word, hash);
    }
  }
  return hash;
}

std::optional<TraceReader::Placement> TraceReader::placement_of(const TraceReader& alone) const {
  const TraceParts& parts = state_->parts;
  const TraceParts& wanted = alone.state_->parts;
  size_t first = 0;
  while (first < parts.size() && wanted.size() != 0 && parts[first].directory != wanted[0].directory) ++first;
  if (first == parts.size() || wanted.size() == 0 || parts[first].ranges != nullptr) return std::nullopt;
  const auto is_same = [](const LaneFile& a, const LaneFile& b) { return a.id == b.id && a.size == b.size; };
  for (size_t i = 0; i < std::max(parts.size(), first + wanted.size()); ++i) {
    const bool is_wanted = i >= first && i < first + wanted.size();
    if (is_wanted != (i < parts.size() && parts[i].recording == parts[first].recording) ||
        (is_wanted && !std::ranges::equal(parts[i].files, wanted[i - first].files, is_same)))
      return std::nullopt;
  }
  return Placement{uint32_t(first), parts.recordings()[parts[first].recording].shift};
}

uint64_t TraceReader::size() const { return state_->total_bytes; }

double TraceReader::share_read() const {
  uint64_t bytes = state_->closed_bytes;
  for (const auto& [index, part] : state_->open_parts) {
    for (const auto& [id, lane] : part.lanes) bytes += lane.position();
  }
  return bytes >= state_->total_bytes ? 1 : double(bytes) / double(state_->total_bytes);
}

bool TraceReader::refresh() {
  state_->refresh();
  return state_->parts.is_live();
}

uint64_t TraceReader::live_time() const { return state_->parts.live_time(); }

void TraceReader::hold_back_after(uint64_t time) {
  state_->horizon = time;
  state_->turn_ends = 0;
}

const std::vector<std::string>& TraceReader::warnings() const { return state_->parts.warnings(); }

}  // namespace shmtrace::trace
