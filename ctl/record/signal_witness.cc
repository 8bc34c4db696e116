// Runs the witness process, and asks it which signals it has received.
#include "ctl/record/signal_witness.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <stdexcept>

namespace shmtrace::ctl {
namespace {

// A request is the pid to watch, or this. The answer to this one is an array of signalfd_siginfo.
constexpr pid_t kTakeSignals = 0;
constexpr size_t kMostPerAnswer = 64;
constexpr int kWatchIntervalMs = 20;

bool is_stopped(pid_t process) {
  char text[128];
  const std::string path = fmt::format("/proc/{}/stat", process);
  const std::string_view stat(text, shm::read_file(path.c_str(), text, sizeof text));
  const size_t state = stat.rfind(')') + 2;
  // If /proc does not say, only a SIGCONT from outside continues the job.
  return state >= stat.size() || stat[state] == 'T' || stat[state] == 't';
}

// Overwrites the arguments where the kernel reads them. Without "shmtrace" in them, `pkill shmtrace` does not
// look like a signal to the group.
void rename_witness(const std::vector<std::string>& command) {
  prctl(PR_SET_NAME, "witness");
  std::string title = "witness";
  for (const std::string& word : command) title += '\0' + word;
  const std::string_view arguments = shm::initial_arguments();
  if (arguments.empty()) return;
  title.resize(arguments.size() - 1);
  memcpy(const_cast<char*>(arguments.data()), title.c_str(), arguments.size());
}

[[noreturn]] void serve_as_witness(int socket, pid_t recorder) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigset_t all;
  sigfillset(&all);
  const int signals = signalfd(-1, &all, SFD_NONBLOCK);
  for (pid_t request = kTakeSignals;;) {
    pollfd asked{socket, POLLIN, 0};
    if (poll(&asked, 1, request == kTakeSignals ? -1 : kWatchIntervalMs) == 0) {
      if (!is_stopped(request)) kill(recorder, SIGCONT);
      continue;
    }
    if (recv(socket, &request, sizeof request, 0) != sizeof request) _exit(0);
    if (request != kTakeSignals) continue;
    signalfd_siginfo received[kMostPerAnswer];
    send(socket, received, std::max<ssize_t>(read(signals, received, sizeof received), 0), MSG_NOSIGNAL);
  }
}

}  // namespace

SignalWitness::SignalWitness(const std::vector<std::string>& command) {
  const auto fail = [] {
    throw std::runtime_error(fmt::format("cannot start a process: {}", strerror(errno)));
  };
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) fail();
  socket_ = shm::Fd(ends[0]);
  const shm::Fd theirs(ends[1]);
  const pid_t recorder = getpid();
  pid_ = fork();
  if (pid_ < 0) fail();
  if (pid_ != 0) return;
  socket_ = {};
  rename_witness(command);
  serve_as_witness(theirs.get(), recorder);
}

// If somebody has killed it and it has been reaped, its pid may be another process's.
SignalWitness::~SignalWitness() {
  siginfo_t ended{};
  if (waitid(P_PID, pid_, &ended, WEXITED | WNOHANG | WNOWAIT) != 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

std::vector<signalfd_siginfo> SignalWitness::take_signals() const {
  if (send(socket_.get(), &kTakeSignals, sizeof kTakeSignals, MSG_NOSIGNAL) < 0) return {};
  for (pollfd answered{socket_.get(), POLLIN, 0}; poll(&answered, 1, kWatchIntervalMs) <= 0;) {
    // The group may have been stopped with SIGSTOP, and we alone continued.
    siginfo_t stopped{};
    if (waitid(P_PID, pid_, &stopped, WSTOPPED | WNOHANG) == 0 && stopped.si_pid != 0) kill(pid_, SIGCONT);
  }
  std::vector<signalfd_siginfo> received(kMostPerAnswer);
  const ssize_t size = recv(socket_.get(), received.data(), received.size() * sizeof received[0], 0);
  received.resize(std::max<ssize_t>(size, 0) / sizeof received[0]);
  return received;
}

void SignalWitness::wake_us_with(pid_t process) const {
  send(socket_.get(), &process, sizeof process, MSG_NOSIGNAL);
}

}  // namespace shmtrace::ctl
