// Puts one process's decoded events in a trace.
#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "collector/drain/call_writer.h"
#include "collector/drain/event_sink.h"
#include "collector/drain/range_log.h"
#include "collector/drain/stack_writer.h"
#include "shm/text.h"
#include "shm/view/census.h"

namespace shmtrace::collector {

/// Counts of markers' events; shmtrace's own notes are not among them.
struct Tally {
  uint64_t kept = 0;
  uint64_t lost[shm::kLossCauses] = {};
  uint64_t waited_ns = 0;  ///< By all threads together, for a tool.

  uint64_t total_lost() const { return shm::total_lost(lost); }
  Tally& operator+=(const Tally& other);
};

/// The stretch of time that a trace is to cover.
struct Window {
  uint64_t from = 0;
  uint64_t until = UINT64_MAX;
};

class TraceSink final : public EventSink {
 public:
  TraceSink(trace::TraceWriter& writer, CallWriter& calls, StackWriter& stacks, Window window)
      : writer_(writer), calls_(calls), stacks_(stacks), window_(window) {}

  void begin_run(trace::Origin origin, size_t bytes) override;
  bool number_run(trace::Origin origin, uint32_t writer, uint64_t first) override;
  void end_run() override { writer_.end_run(); }
  /// Writes the name, unless this chunk already has it.
  void on_thread_name(trace::Origin origin, uint64_t time, std::string_view name) override;
  void on_event(const trace::Event& event, RecordType& type, uint64_t ticks) override;
  void on_loss(const Loss& loss) override;
  void on_stall(trace::Origin origin, uint64_t begin, uint64_t end) override;
  trace::TraceWriter* direct_writer() override {
    return window_.from == 0 && window_.until == UINT64_MAX ? &writer_ : nullptr;
  }
  void count_direct(uint64_t events, uint64_t after, uint64_t last_time) override {
    tally_.kept += events;
    if (ranges_ != nullptr) ranges_->add(events, after, last_time);
  }

  /// Tells it from now on which events and losses are written. It may be null.
  void log_ranges(RangeLog* ranges) { ranges_ = ranges; }

  const Tally& tally() const { return tally_; }
  Tally take_tally() { return std::exchange(tally_, {}); }
  /// The threads that have had events since the last call.
  std::unordered_set<int32_t> take_active_threads() { return std::exchange(active_threads_, {}); }

  /// states_seen() holds this key for each state record that arrived as an event, so that it is not restated.
  static uint64_t state_key(int32_t tid, uint64_t ticks) {
    return shm::hash_word(ticks, shm::hash_word(tid));
  }
  std::unordered_set<uint64_t>& states_seen() { return states_seen_; }

  /// Call when a new chunk begins: it has to repeat the thread names and state records.
  void forget();

 private:
  struct Name {
    std::string text;
    uint64_t time = 0;
    bool in_chunk = false;
  };

  void declare(RecordType& type);
  /// False if the event is left out.
  bool write(const trace::Event& event, RecordType& type, uint64_t ticks);

  trace::TraceWriter& writer_;
  CallWriter& calls_;
  StackWriter& stacks_;
  Window window_;
  Tally tally_;
  RangeLog* ranges_ = nullptr;
  std::unordered_map<int32_t, Name> names_;
  bool name_due_ = false;  // The run's thread was last named in an earlier chunk.
  std::unordered_set<int32_t> active_threads_;
  std::unordered_set<uint64_t> states_seen_;
};

}  // namespace shmtrace::collector
