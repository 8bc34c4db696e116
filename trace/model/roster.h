// What a trace's notes say of its processes and threads.
#pragma once

#include <map>
#include <string>

#include "trace/ctf/event.h"

namespace shmtrace::trace {

/// A process image: its pid, and Origin::image.
using ProcessKey = std::pair<int32_t, uint32_t>;
inline ProcessKey process_of(Origin origin) { return {origin.pid, origin.image}; }

class Roster {
 public:
  enum class Fate : uint8_t { kRunning, kExited, kKilled, kReplaced };
  struct Process {
    std::string name;
    std::string command_line;
    Fate fate = Fate::kRunning;
    bool frees_missed = false;
    bool allocations_filtered = false;
    bool locks_filtered = false;
  };

  /// Give it each event. Returns whether it was a note.
  bool add(const Event& event);

  const Process& process(ProcessKey key) { return processes_[key]; }
  bool any(bool Process::*flag) const;
  std::string process_name(ProcessKey key) const;
  /// By its own name, or else its process's. The image may be unknown.
  std::string thread_name(int32_t pid, int32_t tid) const;

 private:
  std::map<ProcessKey, Process> processes_;
  std::map<std::pair<int32_t, int32_t>, std::string> threads_;
};

}  // namespace shmtrace::trace
