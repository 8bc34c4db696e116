// A session of top's own, which never makes a program wait, and the processes in it.
#pragma once

#include "collector/drain/arrivals.h"
#include "ctl/control/sessions.h"
#include "ctl/top/meter.h"

namespace shmtrace::ctl {

/// The destructor does not remove the session; clear_up() does.
class Monitor {
 public:
  /// `announce` is told the session's id before any process has it. `observe` is shown each process.
  Monitor(Sessions& sessions, shm::Scope scope, const std::vector<std::string>& patterns,
          const Breakdown& breakdown, const std::function<void(uint64_t)>& announce,
          std::function<void(const shm::SegmentFile&)> observe);

  /// Drains what is full, and then sleeps briefly, but not past `deadline_ns`. False if the session is being
  /// destroyed.
  bool step(uint64_t deadline_ns);
  /// The figures for the time since the last call.
  Frame take_frame();
  const Metering& metering() const { return shared_; }
  bool has_processes() const { return !meters_.empty(); }

  /// Removes a session whose Monitor is gone, and the segments that only it has kept.
  static void clear_up(shm::SharedDirectory& directory, uint64_t session);

 private:
  struct Watched {
    std::unique_ptr<Meter> meter;
    int32_t pid = 0;
  };

  void discover();
  void drain_all();
  Frame::Process describe(const Watched& watched, bool running) const;

  shm::SharedDirectory& directory_;
  std::function<void(const shm::SegmentFile&)> observe_;
  uint64_t session_ = 0;
  shm::Fd lock_;
  Metering shared_;
  std::map<uint64_t, Watched> meters_;  ///< By segment.
  collector::Arrivals arrivals_;
  Frame frame_;  ///< So far only of processes that have ended.
  uint64_t frame_began_ns_ = 0;
  uint64_t next_poll_ns_ = 0;
};

}  // namespace shmtrace::ctl
