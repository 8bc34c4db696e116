// Starts the recorded command, and reaps it and its descendants.
#include "ctl/record/child_tree.h"

#include <fmt/core.h>
#include <grp.h>
#include <pwd.h>
#include <sys/wait.h>

#include "ctl/control/programs.h"

namespace shmtrace::ctl {
namespace {

// Returns 0 if the file can be run, and otherwise the errno that exec would give.
int check_program(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || access(path.c_str(), X_OK) != 0) return errno;
  return S_ISDIR(status.st_mode) ? EISDIR : 0;
}

bool become(uid_t user) {
  if (user == geteuid()) return true;
  const passwd* entry = getpwuid(user);
  const gid_t group = entry != nullptr ? entry->pw_gid : user;
  return (entry != nullptr ? initgroups(entry->pw_name, group) : setgroups(0, nullptr)) == 0 &&
         setgid(group) == 0 && setuid(user) == 0;
}

// Returns only if it fails, with errno set.
void exec_command(const std::string& program, std::vector<std::string> arguments,
                  const shm::SharedDirectory& directory, shm::Scope scope) {
  shm::FixedText<16> tag;
  tag.add_number(scope.tag, 16);
  const char* outer = getenv("SHMTRACE_LINEAGE");
  setenv("SHMTRACE_LINEAGE",
         (outer != nullptr ? fmt::format("{},{}", outer, tag.c_str()) : tag.c_str()).c_str(), 1);
  // Absolute, for descendants that change their working directory.
  if (getenv("SHMTRACE_DIR") != nullptr) setenv("SHMTRACE_DIR", directory.path().c_str(), 1);
  if (become(directory.owner())) execvp(program.c_str(), pointers_to(arguments).data());
}

}  // namespace

std::string find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    if (const int error = check_program(name))
      throw std::runtime_error(fmt::format("cannot run '{}': {}", name, strerror(error)));
    return name;
  }
  const char* variable = getenv("PATH");
  const std::string folders = fmt::format("{}:", variable != nullptr ? variable : "/usr/bin:/bin");
  for (std::string_view rest = folders; !rest.empty();) {
    const std::string folder(shm::take_until(rest, ':'));
    std::string path = fmt::format("{}/{}", folder.empty() ? "." : folder, name);
    if (check_program(path) == 0) return path;
  }
  const std::string hint =
      check_program(fmt::format("./{}", name)) == 0 ? fmt::format("; did you mean './{}'?", name) : "";
  throw std::runtime_error(fmt::format("cannot run '{}': command not found{}", name, hint));
}

ChildTree::ChildTree(const std::string& program, const std::vector<std::string>& arguments,
                     const std::vector<std::string>& environment, const shm::SharedDirectory& directory,
                     shm::Scope scope, const collector::Signals& signals, SignalRelay& relay)
    : relay_(relay) {
  const auto fail = [&](int error) {
    throw std::runtime_error(fmt::format("cannot run '{}': {}", arguments[0], strerror(error)));
  };
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) fail(errno);
  const shm::Fd reading(ends[0]);
  {
    const shm::Fd writing(ends[1]);
    command_ = fork();
    if (command_ < 0) fail(errno);
    if (command_ == 0) {
      relay.before_exec();
      signals.restore();
      for (const std::string& variable : environment) putenv(const_cast<char*>(variable.c_str()));
      exec_command(program, arguments, directory, scope);
      const int error = errno;
      shm::sys(SYS_write, writing.get(), &error, sizeof error);
      _exit(127);
    }
  }
  int error = 0;
  if (read(reading.get(), &error, sizeof error) != sizeof error) {
    relay.start(command_);
    return;
  }
  waitpid(command_, nullptr, 0);
  fail(error);
}

bool ChildTree::reap(const std::function<void(uint64_t, int)>& on_end) {
  for (;;) {
    // It is left a zombie for the moment, so that /proc can still say who it was.
    siginfo_t ended{};
    if (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) return false;
    if (ended.si_pid == 0) return true;
    const uint64_t tag = shm::process_status(ended.si_pid).identity.tag();
    // Before its pid is free for another process to take.
    if (ended.si_pid == command_) relay_.end();
    int status = 0;
    waitpid(ended.si_pid, &status, __WALL);
    if (ended.si_pid == command_ && !status_) {
      signal_ = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
      status_ = signal_ != 0 ? 128 + signal_ : WEXITSTATUS(status);
    }
    on_end(tag, status);
  }
}

int ChildTree::take_stop() const {
  siginfo_t stopped{};
  return waitid(P_PID, command_, &stopped, WSTOPPED | WNOHANG) == 0 && stopped.si_pid != 0 ? stopped.si_status
                                                                                           : 0;
}

void ChildTree::pause() { usleep(10'000); }

}  // namespace shmtrace::ctl
