// The heartbeat, and the thread that keeps it going during slow work.
#include "collector/drain/heartbeat.h"

#include <utility>

#include "base/quiet_thread.h"

namespace shmtrace::collector {

class Heartbeat::Helper {
 public:
  explicit Helper(Heartbeat& heartbeat) : heartbeat_(heartbeat) {
    constexpr size_t kStackSize = size_t{256} << 10;
    // If no thread can be had, the recording goes on. Writers that then give up count what they lose.
    thread_ = base::start_quiet_thread(kStackSize, run, this);
  }
  ~Helper() {
    stopping_.store(1);
    shm::futex_wake_all(stopping_);
    if (thread_) pthread_join(*thread_, nullptr);
  }
  Helper(const Helper&) = delete;
  Helper& operator=(const Helper&) = delete;

 private:
  static void* run(void* argument) {
    constexpr uint64_t kInterval = 100 * shm::kMillisecond;
    Helper& self = *static_cast<Helper*>(argument);
    for (uint64_t seen = 0; self.stopping_.load() == 0; shm::futex_wait(self.stopping_, 0, kInterval)) {
      const uint64_t count = self.heartbeat_.slow_work_.load(std::memory_order_relaxed);
      if (std::exchange(seen, count) != count || count % 2 != 0) self.heartbeat_.beat();
    }
    return nullptr;
  }

  Heartbeat& heartbeat_;
  std::atomic<uint32_t> stopping_{0};
  std::optional<pthread_t> thread_;
};

Heartbeat::Heartbeat(shm::SessionLive& live) : live_(live) {}

Heartbeat::~Heartbeat() = default;

void Heartbeat::beat() {
  if (!muted_.load()) live_.heartbeat.fetch_add(1);
  // A CAS, so that the helper thread cannot bring back a backlog that has just ended.
  if (uint64_t until = live_.backlogged_until_ns.load(); until != 0)
    live_.backlogged_until_ns.compare_exchange_strong(until, shm::monotonic_ns() + shm::kBacklogLease);
}

void Heartbeat::count_slow_work() {
  if (helper_ == nullptr) helper_ = std::make_unique<Helper>(*this);
  slow_work_.store(slow_work_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
}

Heartbeat::SlowWork::SlowWork(Heartbeat* heartbeat) : heartbeat_(heartbeat) {
  if (heartbeat_ != nullptr) heartbeat_->count_slow_work();
}

Heartbeat::SlowWork::~SlowWork() {
  if (heartbeat_ != nullptr) heartbeat_->count_slow_work();
}

}  // namespace shmtrace::collector
