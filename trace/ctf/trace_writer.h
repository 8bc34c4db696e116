// Writes a CTF 1.8 trace. docs/trace-format.md describes the result.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "trace/ctf/byte_buffer.h"
#include "trace/ctf/class_table.h"
#include "trace/ctf/event.h"
#include "trace/ctf/format.h"
#include "trace/ctf/held_events.h"
#include "trace/ctf/open_slices.h"
#include "trace/ctf/trace_directory.h"
#include "trace/ctf/trace_options.h"
#include "trace/ctf/trace_store.h"

namespace shmtrace::trace {

/// What was added after the last commit() is dropped by a write error, a resume and the destructor.
/// A write error is a std::runtime_error from end_run(), commit() or rotate_if_due(), and is final.
class TraceWriter {
 public:
  using ClassId = uint32_t;

  /// Creates the directory with a valid empty trace in it, or resumes the trace that is there.
  explicit TraceWriter(TraceOptions options);

  /// Shows it every packet from now on.
  void set_watcher(PacketWatcher* watcher) { store_.set_watcher(watcher); }

  /// Equal classes share an id, which is valid for the writer's life. May be called inside a run.
  ClassId declare(const EventClass& type) { return classes_.declare(type); }
  /// The numbers of functions and stacks are valid only until chunk() changes.
  uint32_t declare(const FunctionInfo& function) { return classes_.declare(function); }
  size_t stack_count() const { return classes_.stack_count(); }
  uint32_t declare_stack(std::span<const uint32_t> frames) { return classes_.declare_stack(frames); }

  /// Starts consecutive events of one thread. The limits bound what a Packer adds; add() makes
  /// its own room.
  void begin_run(Origin origin, size_t max_events, size_t max_payload_bytes);

  /// A Packer may write this far past an event's end.
  static constexpr size_t kOverrun = 32;

  /// The end of the current run, for a loop that adds events which it has laid out itself. They must not be
  /// notes or stalls.
  struct Packer {
    char* cursor;
    uint64_t last_time;
    uint64_t events;  ///< The loop counts those that it adds.

    static bool can_take(ClassId id) { return id < kExtendedId; }
    bool can_follow(uint64_t time) const { return time - last_time < kCompactTimeRange; }
    char* payload() const { return cursor + kCompactHeaderBytes; }
    /// Completes the event whose fields lie from payload() to `end`.
    void add(ClassId id, uint64_t time, char* end) {
      put_compact_header(cursor, id, time);
      cursor = end;
      last_time = time;
    }
  };
  /// Nothing else may add to the run between these two.
  Packer begin_packing() const { return {cursor_, last_time_, 0}; }
  void end_packing(const Packer& packer) {
    cursor_ = packer.cursor;
    last_time_ = packer.last_time;
    run_events_ += packer.events;
  }

  /// The CPU of the events that add() gets for the rest of the run, but for notes. Negative for none.
  void set_cpu(int32_t cpu) { cpu_ = cpu; }
  /// The id for a Packer's events of that class which start with a CpuNumber.
  ClassId with_cpu(ClassId id) { return classes_.variant_of(id, kHasCpu); }

  /// For any class. `values` has one entry per field.
  void add(ClassId id, uint64_t time, std::span<const shm::FieldValue> values);

  void end_run();

  /// May be called inside a run. A gap of no events is ignored.
  void add_gap(const Gap& gap);

  /// Puts all ended runs and all gaps in the files, and saves `progress` with them. Makes no system call
  /// if nothing has changed.
  void commit(std::string_view progress);

  /// The `progress` of the last commit before this writer resumed; empty for a new trace.
  const std::string& resumed_progress() const { return store_.resumed_progress(); }

  /// Throws if the whole trace has been deleted, as a commit() with anything to write does. Also looks for
  /// stream files that have been cut or deleted.
  void check_files() { store_.check_files(); }
  /// One for each such file that was found since the last call. The writer goes on in other files.
  std::vector<std::string> take_warnings() { return store_.take_warnings(); }

  /// Does the tidying that the destructor would, and returns the size of the directory. Add nothing after it.
  uint64_t close() { return store_.close(); }

  /// Call after commit(). True if a new chunk began.
  bool rotate_if_due();
  /// Call after commit(). Begins a new chunk even if this one is empty, or the trace has had no chunks.
  void rotate();
  /// 0 if the trace has no chunks.
  uint64_t chunk_number() const { return store_.chunk_number(); }
  bool chunk_has_data() const { return store_.chunk_has_data(); }

  /// Nonzero, different for each chunk of each trace, and the same after a resume.
  uint64_t chunk() const { return store_.chunk_id(); }

  /// As of the last commit, over all chunks and resumes.
  const TraceTotals& totals() const { return store_.totals(); }

 private:
  /// Where a thread's latest run went.
  struct RunEnd {
    Origin origin;
    uint64_t time = 0;
    size_t lane = 0;  ///< kMaxThreadLanes: to a merged lane.
  };

  char* put_header(ClassId id, uint64_t time);
  const char* run_start() const { return run_.data() + kThreadPacketHeaderBytes; }
  size_t pick_thread_lane(const RunEnd& previous) const;
  void write_run(size_t lane);
  void hold_run();
  void write_gaps();

  char* cursor_ = nullptr;
  uint64_t last_time_ = 0;
  uint64_t run_events_ = 0;
  uint64_t run_begin_ = 0;
  int32_t cpu_ = -1;
  bool run_in_order_ = true;
  bool run_has_notes_ = false;
  size_t run_room_ = 0;  ///< What a Packer may use in this run.
  Origin origin_;
  ByteBuffer run_;

  ClassTable classes_;
  TraceStore store_;
  HeldEvents held_;
  std::optional<OpenSlices> open_slices_;  ///< If the trace rotates.
  std::vector<Gap> gaps_;
  std::vector<RunEnd> run_ends_;  ///< A cache, by tid.
};

/// Cuts a trace whose writer was killed back to its last commit. Throws if that cannot be done.
TraceTotals mend_trace(const std::string& directory);

}  // namespace shmtrace::trace
