// Shows a session's writers that their collector is alive, even while it is loading debug information.
//
// Writers in a `wait` session give up, and lose events, when the heartbeat stands still for five seconds.
// That is meant for a collector that is dead, stopped or stuck on its disk. Reading a large program's symbols
// can take longer than that, so a helper thread keeps the heartbeat going during such work, and only then.
#pragma once

#include <atomic>
#include <memory>

#include "shm/control.h"

namespace shmtrace::collector {

class Heartbeat {
 public:
  explicit Heartbeat(shm::SessionLive& live);
  ~Heartbeat();
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;

  /// Also renews SessionLive::backlogged_until_ns, if that is set.
  void beat();
  /// While it is muted, beat() leaves the heartbeat as it is. A writer that nobody drains then stops waiting
  /// after five seconds, while others get their sub-buffers back well before that.
  void mute(bool muted) { muted_.store(muted); }

  /// The heartbeat goes on by itself while one of these exists. The first one starts the helper thread, so
  /// the process must not fork after it.
  class SlowWork {
   public:
    /// Does nothing if `heartbeat` is null, as it is for a snapshot.
    explicit SlowWork(Heartbeat* heartbeat);
    ~SlowWork();
    SlowWork(const SlowWork&) = delete;
    SlowWork& operator=(const SlowWork&) = delete;

   private:
    Heartbeat* heartbeat_;
  };

 private:
  class Helper;
  void count_slow_work();

  shm::SessionLive& live_;
  // The collector's thread adds one as slow work starts and one as it ends, so the count is odd during it.
  // Relaxed: the helper thread reads nothing else that the count would have to order.
  std::atomic<uint64_t> slow_work_{0};
  std::atomic<bool> muted_{false};
  std::unique_ptr<Helper> helper_;
};

}  // namespace shmtrace::collector
