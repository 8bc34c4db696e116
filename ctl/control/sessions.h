// What the session commands do. The `shmtrace` command and the C API are both thin layers over this.
#pragma once

#include <string>
#include <vector>

#include "ctl/control/collector_launch.h"
#include "ctl/control/pattern_check.h"
#include "ctl/control/requests.h"

namespace shmtrace::ctl {

struct TimedOut : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct MarkerRow {
  int32_t pid;  ///< As the caller sees it.
  std::string process;
  std::string name;
  std::vector<std::string> fields;  ///< The fields of all its markers with this name.
  std::vector<std::string> sessions;
  uint8_t level = 0;  ///< The most severe level among those markers.
};

struct FinishedChunk {
  std::string trace;
  uint64_t number;
};

/// Like "shmtrace start web".
std::string start_command(uid_t owner, const shm::Session& session);
/// Says that a session's events stay in memory, and which command writes them out.
std::string snapshot_advice(uid_t owner, const shm::Session& session);

/// Methods throw std::invalid_argument for a bad request, and std::runtime_error for a failure.
class Sessions {
 public:
  /// `user` is empty, or for root another user's name.
  Sessions(const std::string& user, shm::Warn warn, Suggest suggest = {});

  shm::SharedDirectory& directory() { return directory_; }

  /// With an output directory, it returns once the session's collector is ready.
  void create(const std::string& name, const RingRequest& ring, const Output& output);
  void start(const std::string& name);
  /// stop(), flush() and destroy() do what they can and then throw, if the collector has failed or knows its
  /// trace to be incomplete.
  void stop(const std::string& name);
  /// Returns false, with a warning, if the session has no collector.
  bool flush(const std::string& name, uint64_t timeout_ns = UINT64_MAX);
  /// Ends the trace's current chunk, with all events so far in it.
  FinishedChunk rotate(const std::string& name);
  void destroy(const std::string& name);
  void enable(const std::string& session, const RuleRequest& request);
  void disable(const std::string& session, const RuleRequest& request);

  /// The markers of the running processes, or of one.
  std::vector<MarkerRow> list(int32_t pid);

  /// Finishes whatever a killed command left half done.
  void repair() { unreached_ = shm::Transaction(directory_).commit(); }
  /// Throws, and names them, if the last change or repair() could not reach some running processes in
  /// `scope`. start(), stop(), destroy(), enable() and disable() do all that they can, and then call this.
  void require_reached(shm::Scope scope = {}) const;
  /// The session's current settings.
  shm::Session find(const std::string& name);
  /// The same, but `default` is created if need be.
  shm::Session find_or_default(const std::string& name);
  /// Warns if the session misses running processes because all their rings are taken, or asks too much of
  /// their runtime.
  void warn_of_refusals(uint64_t session);
  /// The running processes that a scope covers.
  std::vector<std::unique_ptr<shm::SegmentFile>> running(shm::Scope scope);

 private:
  shm::Session set_state(const std::string& name, shm::SessionState state);
  void change_rules(const std::string& session, const RuleRequest& request, bool enable);
  bool flush(const shm::Session& session, uint64_t timeout_ns);
  void warn_of_commands(const shm::Session& session, bool has_ended) const;

  shm::SharedDirectory directory_;
  shm::Warn warn_;
  Suggest suggest_;
  std::vector<shm::Unreached> unreached_;
};

}  // namespace shmtrace::ctl
