// The events from before --from that still hold there: each thread's scheduling state, each counter's value,
// and the acquisitions of locks that are held.
#pragma once

#include <list>
#include <map>
#include <string_view>

#include "trace/query/deferred.h"

namespace shmtrace::trace {

class InForce {
 public:
  /// An event that is not `selected` is not kept, but still replaces what it outdates.
  void add(const Event& event, bool selected, uint32_t recording);
  void cut(const Gap& gap, uint32_t recording);
  void end_image(Origin origin, uint32_t recording);

  /// Removes and returns all the events, marked as context and dated `time`.
  std::list<Deferred> take(uint64_t time);

 private:
  enum class Topic : uint8_t { kSched, kCounter, kLock };
  struct Key {
    uint32_t recording = 0;
    int32_t pid = 0;
    Topic topic = Topic::kSched;
    uint32_t image = 0;
    uint64_t number = 0;  ///< A tid, or a lock's address.
    std::string_view name{};
    auto operator<=>(const Key&) const = default;
  };

  void add_lock_event(const Event& event, bool selected, uint32_t recording);
  /// Drops a process's outdated events. A pid of 0 stands for all of the recording's processes.
  template <class Predicate>
  void forget(uint32_t recording, int32_t pid, Predicate is_outdated);

  std::multimap<Key, Deferred> events_;
};

}  // namespace shmtrace::trace
