// Reads a process's identity from /proc.
#include "shm/identity.h"

#include <sys/prctl.h>

#include "shm/system.h"

namespace shmtrace::shm {
namespace {

// Process 0 is the caller.
FixedText<47> proc_path(int32_t pid, std::string_view file) {
  FixedText<47> path;
  path.add("/proc/");
  (pid == 0 ? path.add("self") : path.add_number(pid)).add('/').add(file);
  return path;
}

uint64_t namespace_of(int32_t pid) {
  struct stat status {};
  return sys(SYS_newfstatat, AT_FDCWD, proc_path(pid, "ns/pid").c_str(), &status, 0) == 0 ? status.st_ino : 0;
}

ProcessStatus read_stat(int32_t pid) {
  char buffer[512];
  std::string_view text(buffer, read_file(proc_path(pid, "stat").c_str(), buffer, sizeof buffer));
  // The second field is the name, which may itself hold spaces and brackets.
  const size_t name_end = text.rfind(')');
  ProcessStatus status;
  if (name_end == std::string_view::npos || name_end + 2 > text.size()) return status;
  status.proc_pid = static_cast<int32_t>(leading_number(text));
  text.remove_prefix(name_end + 2);
  for (int number = 3; number <= 22; ++number) {
    const std::string_view field = take_until(text, ' ');
    if (number == 3) status.zombie = field == "Z" || field == "X";
    if (number == 4) status.proc_parent = static_cast<int32_t>(leading_number(field));
    if (number == 20 && leading_number(field) > 1) status.zombie = false;
    if (number == 22) status.identity.start_time = leading_number(field);
  }
  return status;
}

int32_t innermost_pid(int32_t pid) {
  char buffer[2048];
  std::string_view text(buffer, read_file(proc_path(pid, "status").c_str(), buffer, sizeof buffer));
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    if (!take_prefix(line, "NSpid:")) continue;
    line.remove_prefix(line.rfind('\t') + 1);
    return static_cast<int32_t>(leading_number(line));
  }
  return pid;
}

}  // namespace

void read_thread_name(char (&name)[16]) {
  memset(name, 0, sizeof name);
  sys(SYS_prctl, PR_GET_NAME, name, 0, 0, 0);
}

ProcessStatus own_status(uint64_t known_namespace) {
  ProcessStatus status = read_stat(0);
  status.identity.pid = static_cast<int32_t>(sys(SYS_getpid));
  status.identity.pid_namespace = known_namespace != 0 ? known_namespace : namespace_of(0);
  return status;
}

ProcessStatus process_status(int32_t proc_pid, uint64_t known_namespace) {
  if (proc_pid <= 0) return {};
  ProcessStatus status = read_stat(proc_pid);
  if (status.proc_pid == 0) return status;
  status.identity.pid = known_namespace != 0 ? proc_pid : innermost_pid(proc_pid);
  status.identity.pid_namespace = known_namespace != 0 ? known_namespace : namespace_of(proc_pid);
  // The kernel hides the namespace of a process that we may not debug.
  if (status.identity.pid_namespace == 0) status.identity.pid_namespace = namespace_of(0);
  return status;
}

}  // namespace shmtrace::shm
