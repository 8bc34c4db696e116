// Reads and parses files in /proc.
#include "collector/sources/perf/proc_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "shm/text.h"

namespace shmtrace::collector {

shm::Fd open_proc_file(int32_t tid, std::string_view name) {
  // Under `task`, each file is about the one thread.
  return shm::open_at(AT_FDCWD, fmt::format("/proc/{0}/task/{0}/{1}", tid, name).c_str(), O_RDONLY);
}

std::string proc_file_text(int32_t tid, std::string_view name) {
  return shm::proc_text(tid, fmt::format("task/{}/{}", tid, name));
}

std::string bytes_at(const shm::Fd& file, uint64_t offset, uint64_t size) {
  std::string bytes(size, '\0');
  bytes.resize(std::max<ssize_t>(0, pread(file.get(), bytes.data(), size, static_cast<off_t>(offset))));
  return bytes;
}

std::string thread_name_of(int32_t tid) {
  std::string line = proc_file_text(tid, "comm");
  if (!line.empty()) line.pop_back();
  return line;
}

TaskState state_of_task(int32_t tid) {
  constexpr uint64_t kExitingFlag = 4;  // The kernel's PF_EXITING.
  constexpr int kFieldsBeforeFlags = 7;
  // The line is "PID (NAME) STATE PPID PGRP SESSION TTY TPGID FLAGS ...", and NAME may hold anything.
  const std::string line = proc_file_text(tid, "stat");
  const size_t close = line.rfind(')');
  if (close == std::string::npos) return TaskState::kGone;
  std::string_view rest = std::string_view(line).substr(close);
  const bool is_runnable = rest.starts_with(") R");
  for (int field = 0; field < kFieldsBeforeFlags; ++field) shm::take_until(rest, ' ');
  if ((shm::leading_number(rest) & kExitingFlag) != 0) return TaskState::kGone;
  return is_runnable ? TaskState::kRunnable : TaskState::kAsleep;
}

}  // namespace shmtrace::collector
