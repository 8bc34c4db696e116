// Runs the child that waits for top's end.
#include "ctl/top/guardian.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

#include "base/log.h"

namespace shmtrace::ctl {
namespace {

constexpr uint64_t kFarewell = 0;

[[noreturn]] void guard(int socket, const std::function<void()>& on_kill,
                        const std::function<void(uint64_t)>& tidy) {
  // Its own session and name keep it from signals that are sent to top's process group, or to top by name.
  setsid();
  prctl(PR_SET_NAME, "top-guardian");
  for (const int signal : {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGPIPE}) (void)std::signal(signal, SIG_IGN);
  uint64_t told = 0;
  for (uint64_t word = 0;; told = word) {
    const bool killed = TEMP_FAILURE_RETRY(read(socket, &word, sizeof word)) != sizeof word;
    if (killed) on_kill();
    if (killed || word == kFarewell) break;
  }
  try {
    if (told != 0) tidy(told);
  } catch (const std::exception& error) {
    base::log_warning(error.what());
  }
  _exit(0);
}

}  // namespace

Guardian::Guardian(const std::function<void()>& on_kill, const std::function<void(uint64_t)>& tidy) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot make a socket pair");
  child_ = fork();
  if (child_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  socket_ = ends[child_ == 0 ? 1 : 0];
  close(ends[child_ == 0 ? 0 : 1]);
  if (child_ == 0) guard(socket_, on_kill, tidy);
}

Guardian::~Guardian() {
  tell(kFarewell);
  close(socket_);
  TEMP_FAILURE_RETRY(waitpid(child_, nullptr, 0));
}

void Guardian::tell(uint64_t word) const { send(socket_, &word, sizeof word, MSG_NOSIGNAL); }

}  // namespace shmtrace::ctl
