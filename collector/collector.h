// Drains one session's rings, in every process, into a trace.
#pragma once

#include "collector/backlog.h"
#include "collector/kernel_feed.h"
#include "collector/process_set.h"
#include "collector/progress_log.h"
#include "collector/runtime_warnings.h"
#include "trace/seek/live_index.h"

namespace shmtrace::collector {

struct CollectorOptions {
  std::string output;
  trace::Rotation rotation;
  bool resume = false;  ///< Go on with this session's trace, if `output` holds it.
  bool reaps = false;   ///< The caller reaps its children, and calls note_reaped().
  shm::Warn warn;
  /// Called for each process when the collector is done with it.
  std::function<void(ProcessFeed&)> on_process = [](ProcessFeed&) {};
  trace::FunctionPatterns* patterns = nullptr;  ///< The session's --only and --hide, or null.
  std::span<const std::unique_ptr<KernelFeed>> kernel_feeds{};
  /// Called for each process in each round, to answer what it asks.
  std::function<void(const shm::SegmentFile&, Heartbeat&)> on_round{};
  const std::vector<Unpatched>* unpatched = nullptr;  ///< If not null, it only ever grows.
};

/// Single-threaded. Its methods throw if the trace cannot be written, which leaves it readable up to the last
/// round.
class Collector {
 public:
  /// Throws if the session has a collector already.
  Collector(shm::SharedDirectory& directory, const shm::Session& session, CollectorOptions options);
  ~Collector();
  Collector(const Collector&) = delete;
  Collector& operator=(const Collector&) = delete;

  /// Runs one round. Then it sleeps until the next poll, the doorbell, or `max_sleep_ns`, unless there is
  /// more to read. Returns false when the session is being destroyed.
  bool step(uint64_t max_sleep_ns = UINT64_MAX);
  /// Writes all events that the writers have committed so far.
  void finish();
  /// Removes the working files from the trace, which takes no more events. Returns the size of its directory.
  uint64_t close_trace() { return writer_.close(); }

  void note_reaped(uint64_t tag, int wait_status) { processes_.note_reaped(tag, wait_status); }
  /// Publishes the pid again, after the collector has forked into the background.
  void note_own_pid() { live_.collector_pid.store(getpid()); }

  uint64_t session() const { return session_; }
  /// That of the chunk being written; 0 if the trace has none.
  uint64_t chunk_number() const { return writer_.chunk_number(); }
  bool has_live_processes();
  const Tally& tally() const { return tally_; }
  /// Says what the trace lacks that is not counted as lost: the events of a process that could not be
  /// reached, or of a stream file that was damaged. Empty if it lacks nothing. The command must fail if it
  /// does.
  std::string shortfall() const;

 private:
  enum class Round : uint8_t { kDeliveries, kPoll, kLast };
  struct Outcome {
    bool delivered = false;
    bool more = false;
    bool must_poll = false;  // A real-time process will not ring the doorbell.
  };

  template <class Work>
  auto reporting_errors(Work work);
  bool work(uint64_t max_sleep_ns);
  Outcome run_round(Round round);
  void drain(Followed& process, Round round, Outcome& outcome);
  void note_unpatched(ProcessFeed& feed);
  uint64_t time_before_unread(ProcessFeed& feed) const;
  void commit(Round round);
  void flush(Round round);
  void save_index(Round round);
  void rotate_on_request(uint64_t chunk_at_request);
  bool session_exists();
  void check_directory(uint64_t now);
  void report_evictions();

  shm::SharedDirectory& directory_;
  uint64_t session_;
  shm::SessionLive& live_;
  CollectorOptions options_;
  shm::Fd lock_;  // Outlives writer_, so `destroy` returns only once the trace is closed.
  trace::LiveIndex index_;
  trace::TraceWriter writer_;
  Heartbeat heartbeat_;
  ProcessSet processes_;
  Backlog backlog_;
  ProgressLog progress_;
  RuntimeWarnings runtime_warnings_;
  Tally tally_;
  std::string stream_damage_;  // The first warning about a stream file.
  uint64_t round_budget_;
  uint64_t generation_ = 0;
  uint64_t next_poll_ns_ = 0;
  uint64_t next_directory_check_ns_ = 0;
  uint64_t last_delivery_ns_ = 0;
  uint64_t caught_up_ns_ = 0;     // Every event from before this time is in the trace.
  uint64_t unpatched_chunk_ = 0;  // The chunk that has notes of the first `unpatched_noted_` places.
  size_t unpatched_noted_ = 0;
  uint32_t evicted_ = 0;  // LiveHeader::evicted, as far as it has been reported.
  bool session_exists_ = true;
};

}  // namespace shmtrace::collector
