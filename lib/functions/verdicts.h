// Looks functions up in the tables that a session's collector sends, through a cache that all threads share.
#pragma once

#include <atomic>

#include "shm/functions.h"
#include "shm/text.h"

namespace shmtrace::lib {

struct Writer;

class VerdictCache {
 public:
  static uint64_t key_of(uint64_t session) { return session * shm::kHashMultiplier << 2; }

  /// The Verdict, or a larger number if the function is not there.
  uint64_t peek(uint64_t function, uint64_t key) const {
    return entries_[index_of(function)].load(std::memory_order_relaxed) - 4 * function - key;
  }
  static shm::Verdict verdict_of(uint64_t peeked) {
    return peeked <= uint64_t(shm::Verdict::kHidden) ? shm::Verdict(peeked) : shm::Verdict::kUnknown;
  }

  void add(uint64_t function, uint64_t key, shm::Verdict verdict) {
    used_.store(true);
    entries_[index_of(function)].store(4 * function + key + uint64_t(verdict), std::memory_order_relaxed);
  }

  /// After an unload, when another module may come to have the same addresses.
  void forget() {
    if (!used_.load()) return;
    for (auto& entry : entries_) entry.store(0, std::memory_order_relaxed);
  }

 private:
  static constexpr size_t kEntries = 16384;
  // No function that calls both hooks is shorter than 16 bytes.
  static size_t index_of(uint64_t function) { return function / 16 % kEntries; }

  std::atomic<uint64_t> entries_[kEntries] = {};
  std::atomic<bool> used_{false};
};

extern constinit VerdictCache verdict_cache [[gnu::visibility("hidden")]];

/// Asks the collector for the module's table if there is none, and in a `wait` session waits for it. kUnknown
/// if it has not come. The caller holds `writer`, which records the wait.
shm::Verdict look_up(Writer& writer, uint64_t function, unsigned ring, uint64_t session);

inline shm::Verdict judge(Writer& writer, uint64_t function, unsigned ring, uint64_t session) {
  const shm::Verdict cached =
      VerdictCache::verdict_of(verdict_cache.peek(function, VerdictCache::key_of(session)));
  return cached != shm::Verdict::kUnknown ? cached : look_up(writer, function, ring, session);
}

}  // namespace shmtrace::lib
