// Spawns the shell for each trace in turn, and reports how it ended.
#include "collector/trace_command.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <string_view>
#include <utility>
#include <vector>

#include "base/log.h"
#include "base/units.h"
#include "shm/clock.h"

namespace shmtrace::collector {
namespace {

// A command is slow if another trace waits for it after the first time, or in any case after the second.
constexpr uint64_t kSlowWithQueue = shm::kSecond;
constexpr uint64_t kSlowAlone = 60 * shm::kSecond;

std::string describe_failure(int status) {
  if (WIFSIGNALED(status))
    return fmt::format("it was killed by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
  return WEXITSTATUS(status) != 0 ? fmt::format("its exit status was {}", WEXITSTATUS(status)) : "";
}

}  // namespace

TraceCommand::TraceCommand(std::string option, std::string command)
    : option_(std::move(option)), command_(std::move(command)) {}

void TraceCommand::add(std::string trace, std::function<void()> on_success) {
  jobs_.push_back({std::move(trace), std::move(on_success)});
}

// The command gets a process group of its own, so that the Ctrl-C which ends the tool lets it finish.
int TraceCommand::spawn() {
  std::vector<std::string> ours = variables_;
  ours.push_back("SHMTRACE_TRACE=" + jobs_.front().trace);
  std::vector<char*> environment(ours.size());
  std::ranges::transform(ours, environment.begin(), [](std::string& variable) { return variable.data(); });
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const auto replaces = [&](std::string_view variable) {
      return std::string_view(*entry).starts_with(variable.substr(0, variable.find('=') + 1));
    };
    if (std::ranges::none_of(ours, replaces)) environment.push_back(*entry);
  }
  environment.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  if (!log_.empty()) {
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log_.c_str(), O_WRONLY | O_APPEND | O_CREAT,
                                     0666);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  }
  if (passed_ >= 0) posix_spawn_file_actions_adddup2(&actions, passed_, passed_);  // Clears close-on-exec.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t ignored_here;
  sigemptyset(&ignored_here);
  for (const int signal : {SIGPIPE, SIGXFSZ}) sigaddset(&ignored_here, signal);
  posix_spawnattr_setsigdefault(&attributes, &ignored_here);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);

  std::string shell = "sh";
  std::string flag = "-c";
  char* const arguments[] = {shell.data(), flag.data(), command_.data(), nullptr};
  const int error = posix_spawn(&running_, "/bin/sh", &actions, &attributes, arguments, environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  started_ns_ = shm::monotonic_ns();
  return error;
}

void TraceCommand::end_job(const std::string& failure) {
  const Job job = std::move(jobs_.front());
  jobs_.pop_front();
  running_ = 0;
  is_behind_ &= !jobs_.empty();
  if (!failure.empty()) {
    ++failed_;
    base::log_warning(
        fmt::format("the command of {} failed for {}, which is kept: {}", option_, job.trace, failure));
  } else if (job.on_success) {
    job.on_success();
  }
}

void TraceCommand::poll() {
  if (int status = 0; running_ != 0 && waitpid(running_, &status, WNOHANG) == running_)
    end_job(describe_failure(status));
  while (running_ == 0 && !jobs_.empty()) {
    if (const int error = spawn()) end_job(fmt::format("cannot run /bin/sh: {}", strerror(error)));
  }
  if (running_ == 0 || is_behind_) return;
  const uint64_t spent = shm::monotonic_ns() - started_ns_;
  if (spent < (jobs_.size() > 1 ? kSlowWithQueue : kSlowAlone)) return;
  is_behind_ = true;
  base::log_warning(
      fmt::format("the command of {} is slow: it has worked on {} for {}, and {} more are waiting", option_,
                  jobs_.front().trace, base::format_duration(spent), jobs_.size() - 1));
}

void TraceCommand::wait() {
  for (poll(); !jobs_.empty(); poll()) pause();
}

void TraceCommand::pause() {
  constexpr timespec kPause{0, 20'000'000};  // SIGCHLD cuts it short.
  nanosleep(&kPause, nullptr);
}

}  // namespace shmtrace::collector
