// Splits the time of threads, spans and functions by whether they were on a processor.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "trace/model/call_tree.h"
#include "trace/model/cpu_clock.h"
#include "trace/model/process_table.h"
#include "trace/query/selected_reader.h"

namespace shmtrace::ctl {

using trace::OffCpu;

struct SchedRow {
  std::string name;
  const char* kind = "thread";
  int32_t pid = 0;  ///< 0 unless the row is a thread's, as is `tid`.
  int32_t tid = 0;
  uint64_t calls = 0;  ///< For a thread, how often it left its processor.
  uint64_t total_ns = 0;
  uint64_t self_ns = 0;
  OffCpu off;

  uint64_t off_cpu_ns() const { return std::min(off.preempted_ns + off.asleep_ns, total_ns); }
  uint64_t on_cpu_ns() const { return total_ns - off_cpu_ns(); }
};

class SchedReport {
 public:
  explicit SchedReport(const trace::SelectedReader& reader) : reader_(reader), processes_(reader) {}

  void add(const trace::Record& record);
  void finish();
  const trace::CallTree& tree() const { return tree_; }

  std::vector<SchedRow> threads;
  std::vector<SchedRow> subjects;  ///< Spans and functions.
  uint64_t lost = 0;

 private:
  struct Thread {
    uint64_t first = 0;  ///< The times of its first and latest records.
    uint64_t latest = 0;
    uint64_t switches = 0;
    trace::CpuClock clock;
    OffCpu off_at_last_event;
    trace::Origin origin;  ///< Of its own events, if it has had any.

    void advance(uint64_t time);
  };
  using ThreadKey = std::tuple<uint32_t, int32_t, int32_t>;  // The recording, the pid and the tid.
  struct Begun {
    ThreadKey thread;
    OffCpu off;
  };

  void add_switch(const trace::Event& event, const ThreadKey& key, bool is_context);
  /// Ends a thread's open slices at `time` and not at its last event, since it may have been stuck in them.
  void end_slices(Thread& thread, uint64_t time);
  void end_image(const trace::Event& note, uint32_t recording);
  /// Returns the tag for the slice that the event begins, if it begins one.
  uint64_t add_own(const trace::Event& event, const ThreadKey& key);
  void add_slice(const trace::CallTree::Slice& slice);
  void add_thread(const ThreadKey& key, const Thread& thread);

  const trace::SelectedReader& reader_;
  trace::ProcessTable processes_;
  uint64_t now_ = 0;
  trace::CallTree tree_{[this](const trace::CallTree::Slice& slice) { add_slice(slice); }};
  std::map<ThreadKey, Thread> threads_;
  std::vector<Begun> begun_;  // By a slice's tag.
  std::vector<uint64_t> spare_tags_;
};

}  // namespace shmtrace::ctl
