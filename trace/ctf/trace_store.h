// The files of a trace, and the order of changes that lets a writer die at any moment:
//
//   commit   `metadata` (atomically), packets, checkpoint
//   rotate   the old chunk's stream sizes and hold, checkpoint that names the new chunk, its directory, its
//   `metadata` resume   cut the lanes back to the checkpoint, then redo whatever comes after one
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "trace/ctf/checkpoint.h"
#include "trace/ctf/class_table.h"
#include "trace/ctf/file.h"
#include "trace/ctf/layout.h"
#include "trace/ctf/packet_watcher.h"
#include "trace/ctf/trace_options.h"
#include "trace/ctf/write_behind.h"

namespace shmtrace::trace {

/// Whole packets for one lane.
struct Packets {
  std::string_view bytes;
  uint64_t end = 0;  ///< Of the last one.
  uint64_t events = 0;
  uint64_t lost = 0;
  bool may_have_notes = true;  ///< As in WrittenPacket.
};

class TraceStore {
 public:
  /// `classes` is empty and outlives the store. A resume fills it with the trace's classes.
  TraceStore(TraceOptions options, ClassTable& classes);
  TraceStore(const TraceStore&) = delete;
  TraceStore& operator=(const TraceStore&) = delete;
  ~TraceStore();

  std::span<const Lane> lanes(LaneKind kind) const { return state_.lanes[size_t(kind)]; }

  /// The index after the last lane's makes a new lane.
  void append(LaneId id, const Packets& packets);
  void commit(std::string_view progress);
  bool rotate_if_due();
  void rotate();
  uint64_t close();
  void check_files();
  void set_watcher(PacketWatcher* watcher) { watcher_ = watcher; }
  std::vector<std::string> take_warnings() { return std::exchange(warnings_, {}); }

  const std::string& resumed_progress() const { return resumed_progress_; }
  bool rotates() const { return state_.chunk != 0; }
  const TraceTotals& totals() const { return committed_.totals; }
  uint64_t chunk_id() const;
  uint64_t chunk_number() const { return state_.chunk; }
  bool chunk_has_data() const;

 private:
  void start(TraceOptions options);
  void resume(Checkpoint checkpoint, uint64_t identity);
  void check_not_deleted() const;
  bool is_intact(LaneId id);
  void tidy_up();
  void become_first_chunk();
  void open_chunk();
  void publish_metadata();
  void write_checkpoint();
  void cut_back();
  void remove_old_chunks();
  std::string chunk_directory() const;
  std::string spare_metadata_path() const;

  /// Runs `change`. If it fails, restores the last commit and refuses all further changes.
  template <typename Change>
  void guarded(Change change);

  std::string directory_;
  Rotation rotation_;
  ClassTable& classes_;
  File lock_;
  std::array<File, kCheckpointFiles> checkpoint_files_;
  std::array<std::vector<File>, kLaneKinds> lane_files_;
  Checkpoint state_;
  Checkpoint committed_;
  std::string encoded_checkpoint_;
  std::string resumed_progress_;
  std::string preamble_;
  size_t published_bytes_ = 0;  ///< How much of the text `metadata` has.
  size_t spare_bytes_ = 0;      ///< How much its spare copy has.
  bool closed_ = false;
  bool may_have_old_chunks_ = true;
  std::string failure_;
  std::vector<std::string> warnings_;
  WriteBehind write_behind_;
  PacketWatcher* watcher_ = nullptr;
};

}  // namespace shmtrace::trace
