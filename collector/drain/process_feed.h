// Writes one process image's part of a trace: its events, and the notes that describe it.
#pragma once

#include <memory>
#include <optional>

#include "collector/drain/notes.h"
#include "collector/drain/preload_check.h"
#include "collector/drain/ring_decoder.h"
#include "collector/drain/trace_sink.h"

namespace shmtrace::collector {

class ProcessFeed {
 public:
  /// With Start::kProgress it continues where the session's last collector stopped. It stores no progress in
  /// the segment itself: see take_advances().
  ProcessFeed(std::shared_ptr<shm::SegmentFile> file, unsigned ring, Timeline& timeline,
              trace::TraceWriter& writer, Start start, Window window = {},
              trace::FunctionPatterns* patterns = nullptr, Heartbeat* heartbeat = nullptr);

  const shm::SegmentFile& file() const { return *file_; }
  RingDecoder& decoder() { return decoder_; }
  CallWriter& calls() { return calls_; }
  TraceSink& sink() { return sink_; }

  /// Writes the process's start, modules and thread names once for each chunk, and after that its loads and
  /// unloads. It skips a process that has not yet listed its modules, unless `last_chance` is set. In a later
  /// chunk, the description is dated `chunk_began`.
  void describe(bool last_chance, uint64_t chunk_began = 0);
  bool ever_described() const { return described_ != 0; }
  bool has_module_news() const { return file_->header().module_changes.load() > module_changes_; }
  /// Writes a note for each. False, with nothing written, unless the process is in the current chunk.
  bool note_unpatched(std::span<const Unpatched> places);

  shm::Scan scan(const shm::ScanOptions& options = {});
  void write_events(const shm::Scan& scan);
  /// Writes the state records that the trace lacks, except those whose events are still in the ring.
  void restate();
  bool ever_restated() const { return restated_chunk_ == described_; }
  /// Reads from /proc the current names of the threads that have had events since the last call.
  void refresh_thread_names();
  /// Has the next write_events() read the names of all threads, idle ones too.
  void want_all_thread_names() { all_names_wanted_ = true; }

  /// Call once the image has ended and all its events are written. Writes the exec, if that is how it ended.
  void write_departure();
  bool departed() const { return departed_; }
  void write_end(uint64_t time, std::optional<int> wait_status);
  /// Marks the ring as finished, so that the segment can be removed.
  void finish();

  /// Returns the progress words to store once everything written so far is committed.
  std::vector<RingDecoder::Advance> take_advances();

 private:
  template <class Write>
  void write_notes(int32_t tid, Write write);
  void ask_for_commit();
  void write_state_dump(uint64_t time);
  void write_module_changes();
  void check_fibers();
  void check_preloads();
  void write_name_from_proc(int32_t tid, uint64_t time);
  void write_all_names_from_proc(uint64_t time);
  void restate_entry(shm::StateEntry& entry, bool first_pass, bool events_missing);
  void advance(shm::Progress& word, uint64_t value) { advances_.push_back({&word, value}); }

  std::shared_ptr<shm::SegmentFile> file_;
  unsigned ring_;
  trace::TraceWriter& writer_;
  Start start_;
  Window window_;
  RingDecoder decoder_;
  trace::ProcessSymbols symbols_;
  CallWriter calls_;
  StackWriter stacks_;
  TraceSink sink_;
  PreloadCheck preloads_;
  std::vector<RingDecoder::Advance> advances_;

  uint64_t described_ = 0;  // This and the next three mirror RingHeader::progress.
  uint64_t module_changes_ = 0;
  uint64_t states_dropped_ = 0;
  bool departed_ = false;
  uint64_t described_ns_ = 0;
  uint64_t fibers_noted_in_ = 0;  // A chunk.
  uint64_t scanned_ns_ = 0;
  uint64_t numbered_chunk_ = 0;  // The chunk that the cached function and stack numbers belong to.
  uint64_t restated_chunk_ = 0;
  uint64_t restated_generation_ = 0;
  bool lost_since_restated_ = false;
  bool redescribed_ = false;  // Earlier events went to another chunk or trace.
  bool scan_was_cut_ = false;
  bool all_names_wanted_ = false;
  int32_t proc_pid_ = 0;
};

}  // namespace shmtrace::collector
