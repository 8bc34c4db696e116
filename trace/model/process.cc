// The names of processes and threads.
#include "trace/model/process.h"

#include <fmt/core.h>

namespace shmtrace::trace {

std::string Process::label() const {
  if (shown_pid == pid) return name;
  return fmt::format("{}{}(pid {} on {})", name, name.empty() ? "" : " ", pid, host);
}

std::string Process::thread_name(int32_t tid) const {
  for (const int32_t id : {tid, pid}) {
    const auto thread = threads.find(id);
    if (thread != threads.end() && !thread->second.own_name.empty()) return thread->second.own_name;
  }
  return name;
}

}  // namespace shmtrace::trace
