#include "trace/model/roster.h"

#include <algorithm>

#include "trace/model/fields.h"

namespace shmtrace::trace {

bool Roster::add(const Event& event) {
  if (!is_note(*event.type)) return false;
  const Role role = event.type->role;
  const auto text = [&](std::string_view field) { return std::string(text_of(event, field)); };
  Process& process = processes_[process_of(event.origin)];
  if (role == Role::kProcessStart) {
    threads_[{event.origin.pid, event.origin.pid}] = process.name = text("name");
    process.command_line = text("cmdline");
  } else if (role == Role::kProcessEnd) {
    process.fate = number_of(event, "signal") != 0 ? Fate::kKilled : Fate::kExited;
  } else if (role == Role::kProcessExec) {
    process.fate = Fate::kReplaced;
  } else if (role == Role::kFreesMissed) {
    process.frees_missed = true;
  } else if (role == Role::kFiltered) {
    process.allocations_filtered |= text("marker").starts_with(shm::names::kMallocGroup);
    process.locks_filtered |= text("marker").starts_with(shm::names::kLockGroup);
  } else if (role == Role::kThreadName) {
    threads_[{event.origin.pid, event.origin.tid}] = text("name");
  }
  return true;
}

bool Roster::any(bool Process::*flag) const {
  return std::ranges::any_of(processes_, [&](const auto& entry) { return entry.second.*flag; });
}

std::string Roster::process_name(ProcessKey key) const {
  const auto found = processes_.find(key);
  return found != processes_.end() ? found->second.name : "";
}

std::string Roster::thread_name(int32_t pid, int32_t tid) const {
  auto found = threads_.find({pid, tid});
  if (found == threads_.end()) found = threads_.find({pid, pid});
  return found != threads_.end() ? found->second : "";
}

}  // namespace shmtrace::trace
