// The processes that a collector is following: finds them, sees them end, and lets them go.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "collector/drain/arrivals.h"
#include "collector/drain/process_feed.h"
#include "shm/view/shared_directory.h"

namespace shmtrace::collector {

struct Followed {
  std::unique_ptr<ProcessFeed> feed;
  bool dead = false;       ///< The image has ended.
  bool gone = false;       ///< The process has ended too, and we will not be reaping it.
  bool succeeded = false;  ///< The process has a later image.
  bool finished = false;
  uint64_t ended_ns = 0;
  std::optional<int> wait_status{};
  uint64_t next_probe_ns = 0;
  std::optional<uint64_t> flush_until{};  ///< The stamp that a flush has to reach.
  bool damage_reported = false;
};

enum class Look : uint8_t {
  kArrivals,  ///< Only for new processes.
  kAsDue,     ///< Also for the ends of those whose turn has come.
  kThorough,
};

class ProcessSet {
 public:
  /// With `reaps`, the session covers only the descendants that this process will start, and the end of a
  /// child waits for note_reaped().
  ProcessSet(shm::SharedDirectory& directory, uint64_t session, trace::TraceWriter& writer, bool reaps,
             shm::Warn warn, trace::FunctionPatterns* patterns, Heartbeat& heartbeat)
      : directory_(directory),
        session_(session),
        writer_(writer),
        reaps_(reaps),
        patterns_(patterns),
        heartbeat_(heartbeat),
        arrivals_(directory, true, std::move(warn)) {
    if (reaps) arrivals_.ignore_existing();
  }

  /// By image number.
  std::multimap<uint32_t, Followed>& all() { return followed_; }

  std::vector<shm::Unreached> unreached() const { return arrivals_.unreached(); }

  /// Looks for ended images first and for new ones second, so that an exec is never mistaken for the end of
  /// the process.
  void refresh(Look look);
  void note_reaped(uint64_t tag, int wait_status);

  /// Writes what is known of a process's end. Call it once all its events are written.
  static void conclude(Followed& process, bool last_chance);
  /// Drops the finished processes, and has their segments removed. Call it after the commit.
  void retire(const std::function<void(ProcessFeed&)>& on_retire);

 private:
  void probe(Followed& process, uint64_t now) const;
  bool discover(bool thorough);
  void adopt(std::unique_ptr<shm::SegmentFile> file, unsigned ring);

  shm::SharedDirectory& directory_;
  uint64_t session_;
  trace::TraceWriter& writer_;
  bool reaps_;
  trace::FunctionPatterns* patterns_;
  Heartbeat& heartbeat_;
  Arrivals arrivals_;
  Timeline timeline_;
  std::multimap<uint32_t, Followed> followed_;
  std::map<uint64_t, std::pair<int, uint64_t>> reaped_;  // By tag: the status and the time.
};

}  // namespace shmtrace::collector
