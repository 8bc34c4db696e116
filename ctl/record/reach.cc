// Looks in /proc and at the command line for reasons why a program cannot be recorded.
#include "ctl/record/reach.h"

#include <fmt/core.h>
#include <pwd.h>

#include <algorithm>

#include "collector/sources/program_file.h"
#include "collector/stream_options.h"
#include "ctl/attach/proc_files.h"
#include "ctl/control/programs.h"

namespace shmtrace::ctl {
namespace {

std::string name_of_user(uid_t user) {
  const passwd* entry = getpwuid(user);
  return entry != nullptr ? entry->pw_name : std::to_string(user);
}

// Returns the path of the segment that the process has mapped, as /proc gives it.
std::string mapped_segment(int32_t pid) {
  const std::string maps = proc_text(pid, "maps");
  for (std::string_view rest = maps; !rest.empty();) {
    const std::string_view line = shm::take_until(rest, '\n');
    const size_t slash = line.rfind('/');
    if (slash == std::string_view::npos) continue;
    std::string_view name = line.substr(slash + 1);
    if (shm::SegmentName::parse(shm::take_until(name, ' '))) return std::string(line.substr(line.find('/')));
  }
  return {};
}

bool switches_off(std::string_view value) { return !value.empty() && value != "0"; }

bool was_started_off(int32_t pid) {
  const std::string environment = proc_text(pid, "environ");
  for (std::string_view rest = environment; !rest.empty();) {
    std::string_view variable = shm::take_until(rest, '\0');
    if (shm::take_prefix(variable, "SHMTRACE_OFF=")) return switches_off(variable);
  }
  return false;
}

}  // namespace

std::string why_out_of_reach(int32_t pid, const shm::SharedDirectory& directory) {
  const std::string process = fmt::format("process {}", pid);
  if (const auto users = thread_status(pid).users; users.size() > 1 && users[1] != directory.owner()) {
    const std::string name = name_of_user(users[1]);
    return fmt::format("{} belongs to user {}; {}add --user {}", process, name,
                       geteuid() == 0 ? "" : "as root, ", name);
  }
  if (const std::string why = collector::why_foreign(fmt::format("/proc/{}/exe", pid)); !why.empty())
    return fmt::format("{} {}", process, why);
  const std::string segment = mapped_segment(pid);
  if (segment.ends_with(" (deleted)"))
    return fmt::format("the segment of {} has been deleted; restart the program", process);
  const std::string folder = segment.substr(0, segment.rfind('/') + 1);
  if (!folder.empty() &&
      folder != folder_of(fmt::format("{}/{}", directory.path(), shm::kControlName).c_str())) {
    const std::string path = folder.substr(0, folder.size() - 1);
    return fmt::format("{} uses {}, not {}; record with SHMTRACE_DIR={}", process, path, directory.path(),
                       collector::path_argument(path));
  }
  return was_started_off(pid) ? fmt::format("{} was started with SHMTRACE_OFF; restart it without", process)
                              : "";
}

std::string why_command_escapes(const std::vector<std::string>& command, const std::string& program,
                                bool has_preloads) {
  if (const std::string why = collector::why_foreign(program); !why.empty())
    return fmt::format("{} {}", program, why);
  const std::string name = command[0].substr(command[0].rfind('/') + 1);
  for (const char* changer : {"sudo", "su", "doas", "runuser", "setpriv", "pkexec", "gosu"}) {
    if (name == changer)
      return fmt::format(
          "{} changes user, and only one user's programs are recorded; as root, leave it out and add --user "
          "NAME",
          name);
  }
  if (name != "env" || command.size() < 2 ||
      (command[1] != "-i" && command[1] != "-" && command[1] != "--ignore-environment"))
    return {};
  const auto restores = [&](std::string_view start) {
    return std::ranges::any_of(command, [&](const std::string& word) { return word.starts_with(start); });
  };
  if (getenv("SHMTRACE_DIR") != nullptr && !restores("SHMTRACE_DIR="))
    return "env clears the environment, and with it SHMTRACE_DIR; set that again after -i";
  return has_preloads && !restores("LD_PRELOAD=") ? "env clears the environment, and with it the LD_PRELOAD "
                                                    "that record sets; run record itself under env -i"
                                                  : "";
}

std::string why_program_is_untraced(const std::string& program) {
  if (switches_off(shm::environment_variable("SHMTRACE_OFF"))) return "SHMTRACE_OFF is set; unset it";
  if (struct stat status{};
      stat(program.c_str(), &status) == 0 && (status.st_mode & S_ISUID) != 0 && status.st_uid != geteuid()) {
    const std::string name = name_of_user(status.st_uid);
    return fmt::format("{} is setuid, so it runs as user {}; as root, add --user {}", program, name, name);
  }
  return collector::calls_hooks(program)
             ? fmt::format("{} was built with -finstrument-functions; add --functions", program)
             : "";
}

}  // namespace shmtrace::ctl
