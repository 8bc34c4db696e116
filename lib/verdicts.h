// Looks functions up in the tables that a session's collector sends, through a cache that all threads share.
#pragma once

#include <atomic>

#include "shm/functions.h"
#include "shm/text.h"

namespace shmtrace::lib {

class VerdictCache {
 public:
  /// kUnknown if it is not there.
  shm::Verdict find(uint64_t function, uint64_t session) const {
    const uint64_t entry =
        entries_[index_of(function)].load(std::memory_order_relaxed) ^ key_of(function, session);
    return entry <= uint64_t(shm::Verdict::kHidden) ? shm::Verdict(entry) : shm::Verdict::kUnknown;
  }
  void add(uint64_t function, uint64_t session, shm::Verdict verdict) {
    entries_[index_of(function)].store(key_of(function, session) | uint64_t(verdict),
                                       std::memory_order_relaxed);
  }
  /// After an unload, when another module may come to have the same addresses.
  void forget() { salt_.fetch_add(shm::kHashMultiplier); }

 private:
  static constexpr unsigned kIndexBits = 14;

  static size_t index_of(uint64_t function) { return shm::hash_index(function, kIndexBits); }
  uint64_t key_of(uint64_t function, uint64_t session) const {
    return (function + session * shm::kHashMultiplier + salt_.load(std::memory_order_relaxed)) << 2;
  }

  std::atomic<uint64_t> salt_{0};
  std::atomic<uint64_t> entries_[size_t{1} << kIndexBits] = {};
};

extern constinit VerdictCache verdict_cache [[gnu::visibility("hidden")]];

/// Asks the collector for the module's table if there is none, and in a `wait` session waits for it. kUnknown
/// if it has not come.
shm::Verdict look_up(uint64_t function, unsigned ring, uint64_t session);

inline shm::Verdict judge(uint64_t function, unsigned ring, uint64_t session) {
  const shm::Verdict cached = verdict_cache.find(function, session);
  return cached != shm::Verdict::kUnknown ? cached : look_up(function, ring, session);
}

}  // namespace shmtrace::lib
