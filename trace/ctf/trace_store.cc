// Appends to a trace's files, commits them, and rotates chunks.
#include "trace/ctf/trace_store.h"

#include <fcntl.h>
#include <sys/random.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <stdexcept>

#include "shm/clock.h"
#include "shm/kill_point.h"
#include "trace/ctf/chunk_holds.h"
#include "trace/ctf/metadata.h"
#include "trace/ctf/stream_sizes.h"
#include "trace/ctf/trace_directory.h"
#include "trace/ctf/tsdl.h"

namespace shmtrace::trace {
namespace {

/// Of each kind. Lanes beyond these are opened for each write.
constexpr size_t kOpenLanes = 16;

/// The best of a few tries, in case one is preempted.
int64_t measure_clock_offset() {
  uint64_t offset = 0;
  uint64_t shortest = UINT64_MAX;
  for (int attempt = 0; attempt < 5; ++attempt) {
    const uint64_t before = shm::monotonic_ns();
    const uint64_t real = shm::read_ns(CLOCK_REALTIME);
    const uint64_t took = shm::monotonic_ns() - before;
    if (took < shortest) {
      shortest = took;
      offset = real - before - took / 2;
    }
  }
  return int64_t(offset);
}

std::string this_host() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::array<uint64_t, 2> random_seed() {
  std::array<uint64_t, 2> seed{};
  if (getrandom(seed.data(), sizeof seed, GRND_NONBLOCK) != sizeof seed) {
    seed = {shm::read_ns(CLOCK_REALTIME), uint64_t(getpid()) << 24};
  }
  return seed;
}

/// `point` names a kill point in the middle of the write, which SIGKILL can really cut short.
void write_tearably(const File& file, uint64_t offset, std::string_view bytes,
                    [[maybe_unused]] const char* point) {
#ifdef SHMTRACE_KILL_POINTS
  file.write_at(offset, bytes.substr(0, bytes.size() / 2));
  SHMTRACE_KILL_POINT(point);
#endif
  file.write_at(offset, bytes);
}

}  // namespace

TraceStore::TraceStore(TraceOptions options, ClassTable& classes)
    : directory_(options.directory), rotation_(options.rotation), classes_(classes) {
  if (directory_.empty()) throw std::runtime_error("the trace directory's name is empty; give it one");
  make_directory(directory_);
  lock_ = lock_trace(directory_);

  std::optional<Checkpoint> checkpoint;
  if (const auto names = list_directory(directory_); !names.empty()) {
    if (!holds_trace(directory_)) {
      throw std::runtime_error("'" + directory_ +
                               "' is not empty; choose a new or empty directory for the trace");
    }
    if (!options.resume) {
      throw std::runtime_error("'" + directory_ +
                               "' already holds a trace; remove it or choose another directory");
    }
    checkpoint = read_checkpoint(directory_);
    // With the subfolder alone, its writer died before the first checkpoint.
    if (!checkpoint && names != std::vector<std::string>{kExtrasName})
      throw CannotResume(directory_, "its checkpoint is missing or damaged");
  }
  if (checkpoint) resume(std::move(*checkpoint), options.identity);

  make_directory(join_path(directory_, kExtrasName));
  SHMTRACE_KILL_POINT("trace.directory_made");
  for (size_t file = 0; file < kCheckpointFiles; ++file) {
    checkpoint_files_[file] = File(checkpoint_path(directory_, file), O_WRONLY | O_CREAT);
  }
  if (!checkpoint) start(std::move(options));
  open_chunk();
  remove_old_chunks();
}

TraceStore::~TraceStore() { tidy_up(); }

uint64_t TraceStore::close() {
  tidy_up();
  return directory_size(directory_);
}

void TraceStore::tidy_up() {
  if (std::exchange(closed_, true)) return;
  try {
    if (state_.totals.bytes != committed_.totals.bytes) cut_back();
    remove_path(spare_metadata_path());
    if (state_.chunk > 1 && !chunk_has_data()) remove_chunk(chunk_directory());
    if (state_.chunk != 0 && chunk_has_data() && has_our_metadata(chunk_directory()))
      write_stream_sizes(chunk_directory(), stream_sizes_of(state_));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): untidy at worst; a resume mends it.
  }
}

void TraceStore::start(TraceOptions options) {
  state_.identity = options.identity;
  state_.seed = random_seed();
  state_.chunk = rotation_.has_chunks() ? 1 : 0;
  state_.info.host = options.host.empty() ? this_host() : std::move(options.host);
  state_.info.session = std::move(options.session);
  state_.info.clock_offset_ns = options.clock_offset_ns ? *options.clock_offset_ns : measure_clock_offset();
  write_checkpoint();
}

void TraceStore::resume(Checkpoint checkpoint, uint64_t identity) {
  const auto refuse = [&](const std::string& cause) { throw CannotResume(directory_, cause); };
  if (checkpoint.identity != identity) refuse("it was recorded by another session");
  if (checkpoint.chunk == 0 && rotation_.has_chunks()) {
    refuse("it was begun without rotation");
  }
  state_ = committed_ = std::move(checkpoint);
  resumed_progress_ = state_.progress;
  undo_first_chunk(directory_, state_.chunk);
  if (chunk_has_data()) {
    for (size_t kind = 0; kind < kLaneKinds; ++kind) {
      for (size_t index = 0; index < state_.lanes[kind].size(); ++index) {
        const std::string name = lane_name({LaneKind(kind), index});
        if (regular_file_size(join_path(chunk_directory(), name)).value_or(0) <
            state_.lanes[kind][index].size) {
          refuse("its file '" + name + "' has lost data");
        }
      }
    }
    const Metadata metadata = read_metadata(chunk_directory());
    if (metadata.damaged_lines != 0) refuse("its metadata is damaged");
    for (const FunctionInfo& function : metadata.functions) classes_.declare(function);
    for (const auto& frames : metadata.stacks) classes_.declare_stack(frames);
    for (const DeclaredClass& declared : metadata.classes) {
      const uint32_t id = classes_.variant_of(classes_.declare(declared.type), declared.variant);
      if (id != declared.id) refuse("its metadata is damaged");
    }
  }
  make_directory(chunk_directory());
  cut_back();
}

template <typename Change>
void TraceStore::guarded(Change change) {
  if (!failure_.empty()) throw std::runtime_error(failure_);
  try {
    change();
  } catch (const std::runtime_error& error) {
    failure_ = error.what();
    try {
      cut_back();
    } catch (const std::runtime_error& second) {
      failure_.append("; the trace may end in a torn packet: ").append(second.what());
    }
    throw std::runtime_error(failure_);
  }
}

void TraceStore::append(LaneId id, const Packets& packets) {
  guarded([&] {
    publish_metadata();
    if (!chunk_has_data()) state_.chunk_first_write = shm::monotonic_ns();
    std::vector<Lane>& lanes = state_.lanes[size_t(id.kind)];
    std::vector<File>& files = lane_files_[size_t(id.kind)];
    if (id.index == lanes.size()) lanes.emplace_back();
    files.resize(lanes.size());
    Lane& lane = lanes[id.index];
    File& file = files[id.index];
    if (!is_intact(id)) return;
    if (!file.is_open()) {
      file =
          File(join_path(chunk_directory(), lane_name(id)), lane.size == 0 ? O_WRONLY | O_CREAT : O_WRONLY);
      SHMTRACE_KILL_POINT("trace.lane_opened");
    }
    write_tearably(file, lane.size, packets.bytes, "trace.packet_torn");
    SHMTRACE_KILL_POINT("trace.packet_written");
    write_behind_.file_grew(file, lane.size, lane.size + packets.bytes.size());
    if (id.index >= kOpenLanes) file = File();
    if (watcher_ != nullptr)
      watcher_->watch({state_.chunk, id, lane.size, packets.bytes, packets.events, packets.may_have_notes},
                      classes_);

    lane.size += packets.bytes.size();
    lane.end = packets.end;
    lane.discarded += packets.lost;
    state_.totals.bytes += packets.bytes.size();
    state_.totals.events += packets.events;
    state_.totals.lost += packets.lost;
  });
}

void TraceStore::commit(std::string_view progress) {
  guarded([&] {
    if (state_.totals.bytes == committed_.totals.bytes && progress == committed_.progress) return;
    check_not_deleted();
    state_.progress = progress;
    write_checkpoint();
    remove_old_chunks();
  });
}

// Writes to open files go on succeeding after their directory is gone.
void TraceStore::check_not_deleted() const {
  if (checkpoint_files_[0].is_deleted()) {
    throw std::runtime_error("cannot write the trace in '" + directory_ +
                             "': it was deleted, with the events so far; record again");
  }
}

// Writing on at the old offset would leave a hole of zeroes, which readers would take for events. So a lane
// whose file has lost data is abandoned, and later packets go to another. The checkpoint keeps the size that
// the file should have, from which readers learn of the loss.
bool TraceStore::is_intact(LaneId id) {
  Lane& lane = state_.lanes[size_t(id.kind)][id.index];
  if (lane.size == 0) return true;
  if (lane.end == Lane::kAbandoned) return false;
  const std::vector<File>& files = lane_files_[size_t(id.kind)];
  const auto path = [&] { return join_path(chunk_directory(), lane_name(id)); };
  const bool is_open = id.index < files.size() && files[id.index].is_open();
  const std::optional<uint64_t> size = is_open ? files[id.index].size() : regular_file_size(path());
  if (size >= lane.size) return true;
  check_not_deleted();
  lane.end = Lane::kAbandoned;
  if (is_open) lane_files_[size_t(id.kind)][id.index] = File();
  warnings_.push_back("'" + path() + (size ? "' was cut short" : "' was deleted") +
                      " during the recording; events are missing");
  return false;
}

void TraceStore::check_files() {
  check_not_deleted();
  for (const auto& [id, size] : stream_sizes_of(state_)) is_intact(id);
}

bool TraceStore::rotate_if_due() {
  if (state_.chunk == 0 || !chunk_has_data() || state_.totals.bytes != committed_.totals.bytes) return false;
  uint64_t size = 0;
  for (const std::vector<Lane>& lanes : state_.lanes) {
    for (const Lane& lane : lanes) size += lane.size;
  }
  const bool is_full = rotation_.size != 0 && size >= rotation_.size;
  const bool is_old =
      rotation_.every_ns != 0 && shm::monotonic_ns() - state_.chunk_first_write >= rotation_.every_ns;
  if (is_full || is_old) rotate();
  return is_full || is_old;
}

void TraceStore::become_first_chunk() {
  move_into_first_chunk(directory_);
  SHMTRACE_KILL_POINT("trace.moved_into_chunk");
  state_.chunk = 1;
  write_checkpoint();
}

void TraceStore::rotate() {
  guarded([&] {
    check_files();
    if (state_.chunk == 0) become_first_chunk();
    write_stream_sizes(chunk_directory(), stream_sizes_of(state_));
    if (rotation_.holds) hold_chunk(directory_, state_.chunk);
    classes_.forget_functions_and_stacks();
    ++state_.chunk;
    state_.lanes = {};
    lane_files_ = {};
    write_checkpoint();
    SHMTRACE_KILL_POINT("trace.rotation_recorded");
    open_chunk();
    SHMTRACE_KILL_POINT("trace.rotated");
  });
  may_have_old_chunks_ = true;
}

// The top bit keeps it from zero, and the clear bit below it from overflowing.
uint64_t TraceStore::chunk_id() const { return ((state_.seed[0] >> 2) | (uint64_t{1} << 63)) + state_.chunk; }

void TraceStore::open_chunk() {
  make_directory(chunk_directory());
  SHMTRACE_KILL_POINT("trace.chunk_made");
  preamble_ = tsdl_preamble(state_.info, {state_.seed[0], state_.seed[1] + state_.chunk});
  published_bytes_ = spare_bytes_ = 0;
  publish_metadata();
}

// The text only grows. So two copies take turns: the spare is brought up to date and swapped in, and a
// new class costs its own text rather than all of it.
void TraceStore::publish_metadata() {
  const std::string_view classes = classes_.text();
  const size_t total = preamble_.size() + classes.size();
  if (published_bytes_ == total) return;

  const std::string spare = spare_metadata_path();
  const std::string target = join_path(chunk_directory(), kMetadataName);
  if (spare_bytes_ == 0) {
    remove_path(spare);
    File(spare, O_WRONLY | O_CREAT).write_at(0, preamble_);
    spare_bytes_ = preamble_.size();
  }
  write_tearably(File(spare, O_WRONLY), spare_bytes_, classes.substr(spare_bytes_ - preamble_.size()),
                 "trace.metadata_torn");
  SHMTRACE_KILL_POINT("trace.metadata_written");
  if (renameat2(AT_FDCWD, spare.c_str(), AT_FDCWD, target.c_str(), RENAME_EXCHANGE) == 0) {
    spare_bytes_ = published_bytes_;
  } else if (std::rename(spare.c_str(), target.c_str()) == 0) {
    spare_bytes_ = 0;
  } else {
    throw_file_error("replace", target, errno);
  }
  published_bytes_ = total;
  SHMTRACE_KILL_POINT("trace.metadata_published");
}

void TraceStore::write_checkpoint() {
  ++state_.sequence;
  encode_checkpoint(state_, encoded_checkpoint_);
  write_tearably(checkpoint_files_[state_.sequence % kCheckpointFiles], 0, encoded_checkpoint_,
                 "trace.checkpoint_torn");
  committed_ = state_;
  SHMTRACE_KILL_POINT("trace.checkpoint_written");
}

void TraceStore::cut_back() {
  state_ = committed_;
  lane_files_ = {};
  const std::string directory = chunk_directory();
  if (access(directory.c_str(), F_OK) != 0) return;
  for (const std::string& name : list_directory(directory)) {
    const std::optional<LaneId> id = parse_lane_name(name);
    if (!id) continue;
    const std::string path = join_path(directory, name);
    if (id->index >= lanes(id->kind).size()) {
      remove_path(path);
    } else if (const uint64_t size = lanes(id->kind)[id->index].size;
               regular_file_size(path) > size && truncate(path.c_str(), off_t(size)) != 0) {
      throw_file_error("cut back", path, errno);
    }
    SHMTRACE_KILL_POINT("trace.lane_cut");
  }
}

// Not before the new chunk has data, or keeping one chunk would mean keeping nothing.
void TraceStore::remove_old_chunks() {
  if (!may_have_old_chunks_ || rotation_.keep == 0 || !chunk_has_data()) return;
  may_have_old_chunks_ = false;
  for (const std::string& chunk : expired_chunks(directory_, state_.chunk, rotation_.keep)) {
    remove_chunk(chunk);
    SHMTRACE_KILL_POINT("trace.chunk_removed");
  }
}

bool TraceStore::chunk_has_data() const {
  return std::any_of(state_.lanes.begin(), state_.lanes.end(),
                     [](const auto& lanes) { return !lanes.empty(); });
}

std::string TraceStore::chunk_directory() const {
  return state_.chunk == 0 ? directory_ : join_path(directory_, chunk_name(state_.chunk));
}

std::string TraceStore::spare_metadata_path() const {
  return join_path(join_path(directory_, kExtrasName), "metadata-spare");
}

}  // namespace shmtrace::trace
