// Gathers what `shmtrace status` shows.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shm/view/shared_directory.h"

namespace shmtrace::ctl {

enum class CollectorState : uint8_t { kNone, kRunning, kDied };

struct RuleStatus {
  std::string pattern;
  bool enable = false;
  bool filtered = false;
  uint64_t sample = 1;  ///< It keeps one event in this many.
  int32_t pid = 0;
  /// How many markers in running processes match the rule, its filter and its level. Here and in
  /// `markers_on`, a process's markers with one name count once, as in `list`.
  uint64_t matches = 0;
  uint8_t least_level = 0;
  std::optional<std::string> filter{};  ///< See filter_text_of().
};

struct ProcessRow {
  int32_t pid = 0;
  std::string name;
  bool running = false;
  double ring_fill = 0;
  uint64_t unread = 0;
  std::vector<std::string> own_rules;  ///< The patterns of its SHMTRACE_ENABLE, if that is for this session.
  uint64_t ring_memory = 0;            ///< All that its rings can have, if that is fixed; else 0.
  bool is_locked = false;              ///< It locks its memory under a limit.
};

struct SessionStatus {
  shm::Session session{};
  CollectorState collector = CollectorState::kNone;
  int32_t collector_pid = 0;
  std::string output;
  std::string error;
  /// The chunks for which the command of --on-chunk has failed, and has yet to finish.
  uint32_t commands_failed = 0;
  uint32_t commands_unfinished = 0;
  bool runs_command = false;
  std::vector<RuleStatus> rules;
  std::vector<ProcessRow> processes;  ///< Those that have a ring for it now.
  uint64_t processes_seen = 0;
  uint64_t processes_missed = 0;  ///< Running ones that have no ring left for it.
  uint64_t markers_on = 0;        ///< In running processes.
  uint64_t written = 0;           ///< Events in the trace.
  uint64_t unread = 0;            ///< Events that are only in memory.
  uint64_t lost[shm::kLossCauses] = {};
  double ring_fill = 0;  ///< Of the fullest ring.
};

struct DirectoryStatus {
  uint64_t running = 0;
  uint64_t dead = 0;
  uint64_t untraced = 0;
  uint64_t evicted = 0;
  uint64_t refused = 0;  ///< Processes that have no ring left for some session.
  uint64_t states_dropped = 0;
  uint64_t markers_dropped = 0;
  std::vector<SessionStatus> sessions;
};

/// Whether a running process has no ring left for the session.
bool is_refused(const shm::RuleSet& rules, const shm::Session& session, const shm::SegmentFile& file);

/// Returns the status of the session whose id is `only`, or of all sessions if that is 0.
DirectoryStatus read_status(const shm::SharedDirectory& directory, uint64_t only, const shm::Warn& warn);

}  // namespace shmtrace::ctl
