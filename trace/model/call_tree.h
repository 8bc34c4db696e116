// Pairs the ends of spans and function calls with their beginnings. On a thread, both nest in one stack.
// Async spans stand apart from the stacks, and pair by their ids.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "trace/ctf/event_copy.h"

namespace shmtrace::trace {

class CallTree {
 public:
  /// A span's or a function's name. A span and a function with the same name are two subjects.
  struct Subject {
    std::string name;
    bool is_function = false;
    auto operator<=>(const Subject&) const = default;
  };

  using Unpaired = trace::Unpaired;

  /// Past this many on a thread, the oldest half are ended, so that spans that never end cost bounded memory
  /// and time.
  static constexpr size_t kMaxOpenSpans = 4096;

  /// One span or call, from its beginning to its end.
  struct Slice {
    Origin origin;
    uint32_t subject = 0;
    size_t depth = 0;
    uint64_t begin = 0;
    uint64_t end = 0;
    uint64_t self_ns = 0;     ///< The time during which it was the innermost.
    bool outermost = false;   ///< No other slice of its subject was open around it.
    bool guessed = false;     ///< Its own end was not seen.
    bool inherited = false;   ///< It began in the parent before a fork, or in a chunk that is not read.
    uint64_t tag = 0;         ///< The caller's number for it, from add() or set_tag().
    uint64_t parent_tag = 0;  ///< The tag of the slice around it when it ended; 0 if there was none.
    const Event* beginning = nullptr;   ///< With its fields, if keep_fields() was called; else null.
    bool is_async = false;              ///< An async span has no parent and no self time.
    Unpaired unpaired = Unpaired::kNo;  ///< Unless kNo, `end` means nothing.
    uint64_t id = 0;
  };
  using OnUnseenEnd = std::function<void(const Slice&)>;

  /// `on_unseen_end` is called, innermost first, for each slice that is over although its end was not
  /// recorded.
  explicit CallTree(OnUnseenEnd on_unseen_end) : on_unseen_end_(std::move(on_unseen_end)) {}

  /// Takes each event, in time order; their classes must outlive the tree. If the event ends a slice whose
  /// beginning was seen, returns that slice, which is valid until the next call. The note of a process's end
  /// or exec ends all of its open slices.
  const Slice* add(const Event& event, uint64_t tag = 0);
  /// How many slices were open around the last event.
  size_t depth() const { return depth_; }
  /// If the last event was an async end: kNo if add() returned its span, or why it is unknown which span it
  /// ended. Nothing if no beginning had its id.
  std::optional<Unpaired> verdict() const { return verdict_; }
  /// Whether the id of the last async event is now shared. It is so from when a span begins with the id of an
  /// open one until there have been as many ends as beginnings. No end is paired meanwhile.
  bool is_id_shared() const { return shared_ids_.contains(last_key_); }

  // These act on the slice that the last call of add() began.
  uint32_t begun_subject() const { return begun_->subject; }
  /// The tag of the slice around it; 0 if there is none.
  uint64_t begun_parent_tag() const {
    return begun_on_ != nullptr && depth_ != 0 ? begun_on_->stack[depth_ - 1].tag : 0;
  }
  void set_tag(uint64_t tag) { begun_->tag = tag; }
  /// Copies the event that began it, for Slice::beginning.
  void keep_fields(const Event& beginning);

  struct Running {
    uint32_t subject;
    uint64_t begin;
  };
  /// The innermost slice that a thread is surely running. It passes over those of suspended() subjects.
  std::optional<Running> innermost_running(Origin origin) const;
  bool has_open(Origin origin) const {
    const auto thread = threads_.find(origin);
    return thread != threads_.end() && !thread->second.stack.empty();
  }
  /// Calls `visit(tag)` for each of a thread's open slices.
  template <class Visit>
  void for_each_open(Origin origin, Visit visit) const {
    const auto thread = threads_.find(origin);
    if (thread == threads_.end()) return;
    for (const Open& open : thread->second.stack) visit(open.tag);
  }
  /// The subjects of the spans among a thread's `most` innermost open slices, innermost first.
  std::vector<uint32_t> open_spans(Origin origin, size_t most) const;

  /// Ends the open slices of a gap's thread or process, each at its thread's last event. The gap may have
  /// taken beginnings and ends, so later ends could otherwise be paired wrongly.
  void cut(const Gap& gap);
  /// The same for one thread or, with tid 0, one process image.
  /// Only the latter ends async spans.
  void end_all(Origin origin);
  /// Ends the async spans of an image.
  void end_async(Origin image, Unpaired reason);
  /// The same for a gap. Spans that begin before its end get no duration either.
  void cut_async(const Gap& gap);
  /// The same for all threads, at the end of the trace.
  void finish();

  const Subject& subject(uint32_t number) const { return *subjects_[number]; }
  /// The subjects of spans that have ended out of order or on another thread, as in coroutines. One of those
  /// may have been open around another slice without holding it.
  const std::set<uint32_t>& suspended() const { return suspended_; }
  /// The first function that was seen with a subject's name; null for a span.
  const FunctionInfo* function(uint32_t number) const { return functions_[number]; }

 private:
  struct Open {
    uint32_t subject;
    bool is_function;
    bool inherited;
    uint32_t copy;  ///< One more than the index of its beginning in `copies_`, or 0.
    uint64_t begin;
    uint64_t true_begin;  ///< Earlier than `begin` if a selection has moved that.
    uint64_t self_ns;
    uint64_t tag;
  };
  struct Thread {
    Origin origin;
    std::vector<Open> stack;
    std::vector<uint32_t> open_by_subject;
    size_t spans = 0;
    uint64_t last_time = 0;
    /// The subject and the end time of the latest span that ended with another slice open inside it.
    std::pair<uint32_t, uint64_t> last_crossed{};
  };
  struct AsyncKey {
    int32_t pid;
    uint32_t image;
    uint32_t subject;
    uint64_t id;
    auto operator<=>(const AsyncKey&) const = default;
  };
  struct AsyncOpen : Open {
    int32_t tid;
    Unpaired doubt;  ///< Why its end will not be paired, if that is known already.
  };
  using AsyncSpans = std::map<AsyncKey, AsyncOpen>;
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
  void release_copy(const Open& open);
  /// For the events that crosses_threads() accepts.
  const Slice* add_across(const Event& event, uint64_t tag);
  void begin_async(const Event& event, AsyncKey key, uint64_t tag);
  const Slice* pair_async(const Event& end, AsyncKey key);
  const Slice& close_async(AsyncSpans::iterator open, uint64_t time, Unpaired reason);
  const Slice* end_timed(const Event& event, uint32_t subject);

  OnUnseenEnd on_unseen_end_;
  std::map<Origin, Thread> threads_;
  std::array<Thread*, 256> recent_threads_{};  ///< A cache, indexed by the low bits of the tid.
  size_t sweep_at_ = 0;
  std::map<Subject, uint32_t> numbers_;
  std::vector<const Subject*> subjects_;
  std::vector<const FunctionInfo*> functions_;
  std::unordered_map<const EventClass*, uint32_t> by_class_;
  std::array<Recent, 1024> recent_{};
  std::vector<std::unique_ptr<EventCopy>> copies_;
  std::vector<uint32_t> spare_copies_;  ///< As in Open::copy.
  AsyncSpans async_;
  std::map<AsyncKey, uint64_t> shared_ids_;  ///< With the number of ends that each still lacks.
  std::map<Origin, uint64_t> gap_ends_;      ///< The end of each image's latest gap.
  std::set<uint32_t> suspended_;
  AsyncKey last_key_{};
  std::optional<Unpaired> verdict_;
  Open* begun_ = nullptr;
  Thread* begun_on_ = nullptr;  ///< Null for an async span.
  Slice slice_;
  size_t depth_ = 0;
};

}  // namespace shmtrace::trace
