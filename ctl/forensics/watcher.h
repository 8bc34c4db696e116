// Reads a session's rings as they are written, without consuming, and says when a trigger's condition holds.
#pragma once

#include <functional>
#include <map>

#include "collector/drain/arrivals.h"
#include "collector/drain/snapshot.h"
#include "collector/drain/timeline.h"

namespace shmtrace::ctl {

struct Condition {
  std::vector<std::string> patterns;
  shm::Filter filter;
  uint64_t slower_than_ns = 0;  ///< If not 0, only the ends of spans and calls fire.
  bool on_crash = false;
};

struct Firing {
  uint64_t began = 0;  ///< Before `time`, for a span or a death.
  uint64_t time = 0;
  std::string reason;
  collector::RingSource source;  ///< Stays readable even if the segment is removed.
};

class Watcher {
 public:
  /// Only what happens from now on fires.
  Watcher(shm::SharedDirectory& directory, uint64_t session, const Condition& condition, shm::Warn warn);
  ~Watcher();
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;

  /// Looks at what is new. One thread's firings come in order. The `last` look misses no death.
  void poll(bool last, const std::function<void(Firing)>& fire);
  /// Sleeps for as long as the last poll() suggests.
  void pause() const;

  bool session_exists() const { return directory_.tables().view().find(session_) != nullptr; }
  /// Events that were lost before they could be looked at.
  uint64_t missed() const { return missed_; }

 private:
  class Watched;
  void discover(bool dead_too);

  shm::SharedDirectory& directory_;
  uint64_t session_;
  Condition condition_;
  collector::Arrivals arrivals_;
  shm::Fd lock_;
  uint64_t since_ns_;
  collector::Timeline timeline_;
  std::vector<std::unique_ptr<Watched>> watched_;
  uint64_t next_probe_ns_ = 0;
  uint64_t missed_ = 0;
  bool busy_ = false;
};

}  // namespace shmtrace::ctl
