// Parses the files `stat`, `status` and `syscall` of /proc.
#include "ctl/attach/proc_files.h"

#include <fmt/core.h>

#include <algorithm>

#include "shm/system.h"
#include "shm/text.h"

namespace shmtrace::ctl {
namespace {

std::vector<uint32_t> ids_in(std::string_view text, char separator) {
  std::vector<uint32_t> ids;
  while (!text.empty()) {
    if (const std::string_view word = shm::take_until(text, separator); !word.empty())
      ids.push_back(static_cast<uint32_t>(shm::leading_number(word)));
  }
  return ids;
}

}  // namespace

ProcStat proc_stat(int32_t pid) {
  constexpr uint64_t kForkedNoExec = 0x40;  // The kernel's PF_FORKNOEXEC.
  const std::string text = proc_text(pid, "stat");
  ProcStat stat;
  // The second field is the name, which may itself hold spaces and brackets.
  const size_t name_end = text.rfind(") ");
  if (name_end == std::string::npos) return stat;
  std::string_view rest = std::string_view(text).substr(name_end + 2);
  for (int number = 3; number <= 28 && !rest.empty(); ++number) {
    const std::string_view field = shm::take_until(rest, ' ');
    const uint64_t value = shm::leading_number(field);
    if (number == 3) stat.state = field[0];
    if (number == 4) stat.parent = static_cast<int32_t>(value);
    if (number == 9) stat.has_not_executed = (value & kForkedNoExec) != 0;
    if (number == 22) stat.start_ticks = value;
    if (number == 28) stat.stack_start = value;
  }
  return stat;
}

ThreadStatus thread_status(int32_t tid) {
  const std::string text = proc_text(tid, "status");
  ThreadStatus status;
  for (std::string_view rest = text; !rest.empty();) {
    std::string_view value = shm::take_until(rest, '\n');
    const std::string_view key = shm::take_until(value, '\t');
    const auto number = static_cast<uint32_t>(shm::leading_number(value));
    if (key == "State:" && !value.empty()) status.state = value[0];
    if (key == "Tgid:") status.process = static_cast<int32_t>(number);
    if (key == "TracerPid:") status.tracer = static_cast<int32_t>(number);
    if (key == "Uid:") status.users = ids_in(value, '\t');
    if (key == "Gid:") status.groups = ids_in(value, '\t');
    if (key == "Groups:") status.other_groups = ids_in(value, ' ');
    if (key == "Seccomp:") {
      status.seccomp_filters = number != 0 ? 1 : 0;
      status.seccomp_is_strict = number == 1;
    }
    if (key == "Seccomp_filters:") status.seccomp_filters = std::max(status.seccomp_filters, number);
    if (key == "VmLck:") status.locks_memory = !value.ends_with(" 0 kB");
    if (key == "voluntary_ctxt_switches:") status.sleeps = shm::leading_number(value);
    if (key == "x86_Thread_features:")
      status.has_shadow_stack = value.find("shstk") != std::string_view::npos;
  }
  return status;
}

std::optional<SystemCall> sleeping_call(int32_t tid) {
  const std::string text = proc_text(tid, "syscall");
  if (text.starts_with("running")) return std::nullopt;
  SystemCall call;
  if (text.empty() || text[0] == '-') return call;
  std::string_view rest = text;
  call.number = static_cast<int64_t>(shm::leading_number(shm::take_until(rest, ' ')));
  for (uint64_t& argument : call.arguments) {
    std::string_view word = shm::take_until(rest, ' ');
    shm::take_prefix(word, "0x");
    argument = shm::leading_number(word, 16);
  }
  return call;
}

int yama_scope() {
  char text[8];
  const size_t size = shm::read_file("/proc/sys/kernel/yama/ptrace_scope", text, sizeof text);
  return static_cast<int>(shm::leading_number({text, size}));
}

}  // namespace shmtrace::ctl
