// The runtime's lock, for registration and tables; events take none. Zero is unlocked.
#pragma once

#include "shm/clock.h"
#include "shm/system.h"

namespace shmtrace::lib {

using LockWord = std::atomic<uint32_t>;

/// Blocks signals too, so that a marker in a handler cannot wait for its own thread.
class Locked {
 public:
  explicit Locked(LockWord& word) : word_(word) {
    uint32_t unlocked = 0;
    if (word_.compare_exchange_strong(unlocked, kHeld)) return;
    while (word_.exchange(kContended) != 0) shm::futex_wait(word_, kContended, shm::kSecond);
  }
  ~Locked() {
    if (word_.exchange(0) == kContended) shm::futex_wake_all(word_);
  }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;

 private:
  static constexpr uint32_t kHeld = 1;
  static constexpr uint32_t kContended = 2;

  shm::SignalBlock signals_;
  LockWord& word_;
};

}  // namespace shmtrace::lib
