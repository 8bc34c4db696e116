// `record`'s own session, with its collector in the same process.
#pragma once

#include "collector/collector.h"
#include "collector/patch/patcher.h"
#include "collector/signals.h"
#include "ctl/control/sessions.h"

namespace shmtrace::ctl {

struct RecordingRequest {
  std::string output;
  trace::Rotation rotation;
  shm::RingSettings ring;
  RuleRequest rule;
  std::vector<std::string> groups;  ///< Markers that are on whatever `rule` says.
  /// The part of `rule` that names markers of those groups, and so overrides `groups`.
  RuleRequest narrowing;
  std::vector<std::string> excluded;  ///< Markers that are off whatever all of those say.
  uint32_t sample_bytes = 0;
  shm::FunctionSettings function_settings{};
  trace::FunctionPatterns* patterns = nullptr;
  collector::Patcher* patcher = nullptr;
  std::span<const std::unique_ptr<collector::KernelFeed>> kernel_feeds;
  shm::Scope scope{};
  bool reaps = false;
};

/// If this process is killed, the next command finds the session's collector gone, and removes the session.
class Recording {
 public:
  /// Starts the session. `observe` is shown each process that is recorded.
  Recording(Sessions& sessions, const RecordingRequest& request,
            std::function<void(const shm::SegmentFile&)> observe);

  /// One step of the collector. False once it is time to end(): at the deadline, on an error or on `destroy`.
  bool step(uint64_t deadline_ns);
  void note_reaped(uint64_t tag, int wait_status);
  bool has_live_processes();
  /// Only while it is running().
  uint64_t session() const { return collector_->session(); }

  /// Writes what is left and removes the session. Further calls do nothing.
  void end();
  bool running() const { return collector_.has_value(); }
  /// Whether the recording failed or is incomplete. The cause has been logged.
  bool failed() const { return failed_; }
  /// After end().
  const std::string& summary() const { return summary_; }
  /// After end(): whether no marker's event was either written or lost.
  bool empty() const { return empty_; }

 private:
  template <class Work>
  bool attempt(Work work);

  Sessions& sessions_;
  std::string name_;
  std::string output_;
  std::string unreached_;  // Names the processes in which the markers could not be switched on.
  std::optional<collector::Collector> collector_;
  std::optional<collector::Signals::Waking> waking_;
  bool failed_ = false;
  bool empty_ = true;
  std::string summary_;
};

}  // namespace shmtrace::ctl
