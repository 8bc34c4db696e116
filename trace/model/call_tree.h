// Follows each thread's open spans and function calls, which nest in one tree, and pairs ends with
// beginnings.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <unordered_map>
#include <vector>

#include "trace/ctf/event.h"

namespace shmtrace::trace {

class CallTree {
 public:
  /// A span's or a function's name. A span and a function with the same name are two subjects.
  struct Subject {
    std::string name;
    bool is_function = false;
    auto operator<=>(const Subject&) const = default;
  };

  /// One span or call, from its beginning to its end.
  struct Slice {
    Origin origin;
    uint32_t subject = 0;
    size_t depth = 0;
    uint64_t begin = 0;
    uint64_t end = 0;
    uint64_t self_ns = 0;    ///< While it was the innermost.
    bool outermost = false;  ///< No other slice of its subject was open around it.
    bool guessed = false;    ///< Its own end was not seen.
    bool inherited = false;  ///< It began in the parent, before a fork.
    uint64_t tag = 0;        ///< What add() was given with its beginning.
  };
  using OnUnseenEnd = std::function<void(const Slice&)>;

  /// `on_unseen_end` is told, innermost first, of each slice that is over though no event of its own says so.
  explicit CallTree(OnUnseenEnd on_unseen_end) : on_unseen_end_(std::move(on_unseen_end)) {}

  /// Give it each event, in time order; their classes must outlive it. Returns the slice that the event ends,
  /// if its beginning was seen, which is good until the next call. The note of a process's end or exec ends
  /// all that it has open.
  const Slice* add(const Event& event, uint64_t tag = 0);
  /// How many slices were open around the last event.
  size_t depth() const { return depth_; }

  bool has_open(Origin origin) const {
    const auto thread = threads_.find(origin);
    return thread != threads_.end() && !thread->second.stack.empty();
  }
  /// The subjects of the spans among a thread's `most` innermost open slices, innermost first.
  std::vector<uint32_t> open_spans(Origin origin, size_t most) const;

  /// After a gap, an end might be paired with another beginning, so what is open ends at its thread's last
  /// event.
  void cut(const Gap& gap);
  /// The same for one thread or, with tid 0, one process image.
  void end_all(Origin origin);
  /// The same for all threads, at the end of the trace.
  void finish();

  const Subject& subject(uint32_t number) const { return *subjects_[number]; }
  /// The first function that was seen with a subject's name; null for a span.
  const FunctionInfo* function(uint32_t number) const { return functions_[number]; }

 private:
  struct Open {
    uint32_t subject;
    bool is_function;
    bool inherited;
    uint64_t begin;
    uint64_t self_ns;
    uint64_t tag;
  };
  struct Thread {
    Origin origin;
    std::vector<Open> stack;
    std::vector<uint32_t> open_by_subject;
    size_t spans = 0;
    uint64_t last_time = 0;
  };
  struct Recent {
    const EventClass* type = nullptr;
    uint32_t subject = 0;
  };

  Thread* find_thread(Origin origin, bool create);
  uint32_t subject_of(const Event& event);
  uint32_t find_subject(const Event& event);
  void begin(Thread& thread, const Event& event, uint64_t tag);
  void drop_old_spans(Thread& thread);
  const Slice* end(Thread& thread, const Event& event);
  const Slice& close(Thread& thread, size_t index, bool guessed);
  void close_all(Thread& thread);

  OnUnseenEnd on_unseen_end_;
  std::map<Origin, Thread> threads_;
  std::array<Thread*, 256> recent_threads_{};  ///< By the low bits of the tid.
  size_t sweep_at_ = 0;
  std::map<Subject, uint32_t> numbers_;
  std::vector<const Subject*> subjects_;
  std::vector<const FunctionInfo*> functions_;
  std::unordered_map<const EventClass*, uint32_t> by_class_;
  std::array<Recent, 1024> recent_{};
  Slice slice_;
  size_t depth_ = 0;
};

}  // namespace shmtrace::trace
