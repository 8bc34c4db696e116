// Reads shmtrace traces back, in time order.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "trace/ctf/metadata.h"
#include "trace/ctf/namer.h"
#include "trace/ctf/record.h"
#include "trace/ctf/shortcut.h"

namespace shmtrace::trace {

/// Holds no descriptor between calls, and a small buffer for each lane that spans the current time. Of a
/// trace that is still being written, it reads what was there when it was opened, unless it follows.
///
/// Traces from several boots or hosts are put on one clock, that of the earliest boot, by way of the
/// calendar. Each recording but the first has its `image` numbers changed, so that no Origin is in two of
/// them.
class TraceReader {
 public:
  /// Each directory is a trace, a rotated trace or a chunk. Throws if one is not. One given twice is read
  /// once. `namer`, if given, is asked for the names that the traces lack.
  explicit TraceReader(const std::vector<std::string>& directories, bool follow = false,
                       std::shared_ptr<Namer> namer = nullptr);
  TraceReader(const TraceReader&) = delete;
  TraceReader& operator=(const TraceReader&) = delete;
  ~TraceReader();

  /// Another reader of the same records, from the start.
  std::unique_ptr<TraceReader> again() const;

  /// Null at the end. The record and its values last until the next call. Its class, function and stack last
  /// as long as the reader, and equal ones have one address.
  const Record* next();
  /// As next(), but spares a copy by decoding into the caller's memory; `values` has room for
  /// shm::kMaxFields. False if the next record needs next(): all do but events with only scalars, from the
  /// current part.
  bool next_into(Event& event, shm::FieldValue* values);
  /// The reader's own copy.
  const EventClass& intern(EventClass type);

  /// A recording is a trace with all its chunks, or some snapshots that have events in common. They are
  /// numbered from 0.
  uint32_t recording_count() const;
  /// Numbers the trace or the chunk that the current record came from.
  size_t part() const;
  const std::string& directory_of_part(size_t part) const;
  /// The recording that the current record came from.
  uint32_t recording() const;
  /// The one that an origin of this reader's is from.
  uint32_t recording_of(Origin origin) const;
  /// An origin of that recording, with the `image` that the files have.
  Origin as_recorded(Origin origin, uint32_t recording) const;
  /// Of a rotated trace, that of a chunk.
  const std::string& directory(uint32_t recording) const;
  /// What has been added to a recording's times, to put them on the common clock.
  uint64_t shift_of(uint32_t recording) const;
  /// The first such pair, if there is one. Both are read.
  const std::optional<TwinChunks>& twin_chunks() const;
  /// Its `clock_offset_ns` is that of the common clock.
  const TraceInfo& info(uint32_t recording) const;
  const TraceInfo& info() const { return info(recording()); }

  /// The times of the first and the last record, or 0.
  uint64_t begin_time() const;
  uint64_t end_time();
  /// Where the current record, which must be an event, lies in the files.
  Place place() const;
  /// Call it before the first next(). again() does not inherit it.
  void skip_by(Shortcut shortcut);
  /// A hash that changes if the trace's files do. Nothing if shortcuts do not suit the trace: it is live,
  /// lacks a chunk, or is several recordings.
  std::optional<uint64_t> fingerprint() const;
  struct Placement {
    uint32_t first_part;  ///< Add it to Place::part.
    uint64_t shift;       ///< Add it to a time.
  };
  /// Where this reader has the trace of one that reads it `alone`. Nothing unless that is one whole recording
  /// here.
  std::optional<Placement> placement_of(const TraceReader& alone) const;
  /// The size of its stream files.
  uint64_t size() const;

  /// Roughly how much has been read, from 0 to 1.
  double share_read() const;

  /// For a reader that follows: takes in what was written since. False once all the writers have ended.
  bool refresh();
  /// The present moment on the common clock, until refresh() has returned false.
  uint64_t live_time() const;
  /// Makes next() return null for now rather than a later record.
  void hold_back_after(uint64_t time);

  /// What was skipped so far because it is damaged. Complete once next() has returned null.
  const std::vector<std::string>& warnings() const;
  /// Whether a note has said that traced functions ran on fibers.
  bool saw_fibers() const;
  /// The functions and probes that, by the notes so far, were chosen but could not be patched.
  const std::set<std::string>& unpatched() const;

 private:
  struct State;
  explicit TraceReader(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace shmtrace::trace
