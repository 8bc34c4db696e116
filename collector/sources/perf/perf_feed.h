// A base for feeds of the kernel's events. It writes them to a trace, or keeps the latest for snapshots.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "collector/kernel_feed.h"
#include "collector/sources/perf/kernel_event.h"
#include "collector/sources/perf/own_ids.h"

namespace shmtrace::collector {

class PerfFeed : public KernelFeed {
 public:
  Tally drain(trace::TraceWriter& writer, bool last) final;
  void keep() final;
  Tally write_kept(trace::TraceWriter& writer, Window window) final;

 protected:
  enum class Haste : uint8_t {
    kWhenDue,  ///< What has arrived may wait for a later call.
    kNow,
    kLast,  ///< The recording is over.
  };

  /// `option` is the one that asks for the feed, for messages.
  PerfFeed(const char* option, shm::LossCause cause) : option_(option), cause_(cause) {}

  virtual KernelBatch take(Haste haste) = 0;
  /// Adds an event that has a marker to the current run.
  virtual void write(trace::TraceWriter& writer, const KernelEvent& event) = 0;
  /// Called in the run of each process's first event in a chunk.
  virtual void introduce_process(trace::TraceWriter& /*writer*/, uint64_t /*time*/) {}
  /// The most memory that keeping the event takes.
  virtual size_t size_of(const KernelEvent& event) const { return sizeof event; }

 private:
  KernelBatch next_batch(Haste haste);
  void add_to_history(KernelBatch batch);
  Tally write_batch(trace::TraceWriter& writer, KernelBatch batch);
  void begin_thread(trace::TraceWriter& writer, const KernelEvent& first);

  const char* option_;
  shm::LossCause cause_;
  OwnIds own_ids_;
  std::set<std::string> escaped_names_;

  // What the current chunk says already.
  uint64_t chunk_ = 0;
  std::set<int32_t> introduced_;
  std::map<std::pair<int32_t, int32_t>, std::shared_ptr<const ThreadNames>> named_;

  std::deque<KernelEvent> history_;
  size_t history_bytes_ = 0;
  std::deque<trace::Gap> history_gaps_;
  trace::Gap overwritten_;  // What has dropped out of the history.
};

}  // namespace shmtrace::collector
