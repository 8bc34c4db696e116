// Follows the spans and calls that each thread has open, so that every chunk of a rotated trace can restate
// them.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "trace/ctf/class_table.h"
#include "trace/ctf/held_events.h"
#include "trace/ctf/open_async_spans.h"

namespace shmtrace::trace {

/// It pairs ends with beginnings as CallTree does, but on the bytes that the writer has just laid out. When a
/// chunk has described a process, each thread's open slices are restated: just before its next event or, if
/// that does not come by the next commit, at the time of the description.
class OpenSlices {
 public:
  /// Restated beginnings are added to `out`.
  OpenSlices(ClassTable& classes, HeldEvents& out) : classes_(classes), out_(out), async_(classes, out) {}

  /// Give it each run before that is written. `time` is that of the first event.
  void follow(Origin origin, uint64_t time, std::string_view run);
  /// Forgets what a gap may have ended.
  void forget(const Gap& gap);
  /// Call it when a new chunk has begun.
  void begin_chunk();
  /// Call it before a commit. It restates the threads that have had no event since their process was
  /// described.
  void restate_idle_threads();

 private:
  enum class Effect : uint8_t { kNone, kBegins, kEnds, kEndsByDuration, kAsync, kNote };
  struct Class {
    Effect effect = Effect::kNone;
    bool is_call = false;
    uint32_t name = 0;  ///< A number for a span's name.
  };
  /// | the number of a function or of a span's name | is a call: 1 |
  using Key = uint64_t;

  template <class Bytes>
  struct Slice {
    Key key;
    uint64_t time;
    uint32_t class_id;
    Bytes payload;
  };
  struct Thread {
    std::vector<Slice<std::string>> open;
    std::unordered_map<Key, uint32_t> open_by_key;
    bool due = false;  ///< This chunk has not yet restated `open`.
    uint64_t described_at = UINT64_MAX;
  };
  using Threads = std::map<Origin, Thread>;

  const Class& class_of(uint32_t id);
  template <class Visit>
  void for_each_thread(Origin image, Visit visit);
  void follow_note(Origin origin, uint64_t time, const EventClass& type);
  void remember_numbers(const Slice<std::string>& slice);
  void keep_fresh(Origin origin);
  void end_older(Origin origin, Key key, bool guessed);
  void end_by_time(Origin image, Key key, uint64_t began);
  void restate(Origin origin, Thread& thread, uint64_t time);
  void drop_least_recent();

  ClassTable& classes_;
  HeldEvents& out_;
  OpenAsyncSpans async_;
  std::vector<Class> known_classes_;
  std::map<std::string, uint32_t> names_;
  Threads threads_;
  /// What the numbers in the threads' slices stand for. The next chunk may give out other numbers.
  std::map<uint32_t, FunctionInfo> functions_;
  std::map<uint32_t, std::vector<FunctionInfo>> stacks_;
  /// Those that the current run has begun. Most end in it too, and so are never copied.
  std::vector<Slice<std::string_view>> fresh_;
  std::vector<Origin> described_;  ///< Threads that restate_idle_threads() is to look at.
};

}  // namespace shmtrace::trace
