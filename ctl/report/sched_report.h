// Splits the time of threads, spans and functions by whether they were on a processor.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "trace/model/call_tree.h"
#include "trace/model/roster.h"
#include "trace/query/selected_reader.h"

namespace shmtrace::ctl {

struct OffCpu {
  uint64_t preempted_ns = 0;
  uint64_t asleep_ns = 0;  ///< Until it runs again, so with the wait for a processor after it is woken.
};

struct SchedRow {
  std::string name;
  const char* kind = "thread";
  int32_t pid = 0;  ///< These two are a thread's.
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
  explicit SchedReport(trace::SelectedReader& reader);

  std::vector<SchedRow> threads;
  std::vector<SchedRow> subjects;  ///< Spans and functions.
  uint64_t lost = 0;

 private:
  struct Thread {
    uint64_t first = 0;
    uint64_t since = 0;
    uint64_t OffCpu::*state = nullptr;  // Null while it runs.
    uint64_t switches = 0;
    bool followed = false;
    OffCpu off;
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
  /// What a thread has open when it ends is what it was stuck in, so that lasts until `time`.
  void end_slices(Thread& thread, uint64_t time);
  void end_image(const trace::Event& note, uint32_t recording);
  void add_slice(const trace::CallTree::Slice& slice);
  void add_thread(const ThreadKey& key, const Thread& thread);

  trace::Roster roster_;
  trace::CallTree tree_{[this](const trace::CallTree::Slice& slice) { add_slice(slice); }};
  std::map<ThreadKey, Thread> threads_;
  std::vector<Begun> begun_;  // By a slice's tag.
  std::vector<uint64_t> spare_tags_;
};

}  // namespace shmtrace::ctl
