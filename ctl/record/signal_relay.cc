// Reads `record`'s signals in a thread, and passes on those that the command did not get itself.
#include "ctl/record/signal_relay.h"

#include <fmt/core.h>
#include <malloc.h>
#include <poll.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "collector/signals.h"
#include "shm/clock.h"

namespace shmtrace::ctl {
namespace {

// systemd and timeout(1) signal us first and the others next, so a signal waits this long for the witness.
constexpr uint64_t kHoldNs = 20 * shm::kMillisecond;

constexpr size_t kThreadStackSize = size_t{256} << 10;

// A real fault must still reach its handler: the tools survive a shrinking segment by handling SIGBUS.
constexpr int kFaultSignals[] = {SIGBUS, SIGSEGV, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
struct sigaction fault_actions[NSIG];
std::atomic<int> fault_pipe{-1};

void on_fault_signal(int signal, siginfo_t* info, void* context) {
  const struct sigaction& before = fault_actions[signal];
  if (info->si_code <= 0) {
    signalfd_siginfo sent{};
    sent.ssi_signo = signal;
    sent.ssi_code = info->si_code;
    sent.ssi_pid = info->si_pid;
    sent.ssi_ptr = reinterpret_cast<uintptr_t>(info->si_ptr);
    shm::sys(SYS_write, fault_pipe.load(), &sent, sizeof sent);
  } else if ((before.sa_flags & SA_SIGINFO) != 0) {
    before.sa_sigaction(signal, info, context);
  } else {
    ::signal(signal, SIG_DFL);
    raise(signal);
  }
}

void set_blocked(int how, std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  pthread_sigmask(how, &set, nullptr);
}

bool is_stop_signal(uint32_t signal) { return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU; }
bool asks_to_finish(uint32_t signal) { return signal == SIGINT || signal == SIGQUIT || signal == SIGTERM; }

// Whether it is about this process itself: one of its children, a failed write, or its limit of CPU time.
bool concerns_only_us(const signalfd_siginfo& signal) {
  const bool from_kernel = signal.ssi_code > 0;
  return from_kernel ? signal.ssi_signo == SIGCHLD || signal.ssi_signo == SIGXCPU
                     : static_cast<pid_t>(signal.ssi_pid) == getpid();
}

bool has_the_terminal(pid_t process) {
  const shm::Fd terminal = shm::open_at(AT_FDCWD, "/dev/tty", O_RDONLY);
  return terminal && tcgetpgrp(terminal.get()) == getpgid(process);
}

}  // namespace

SignalRelay::SignalRelay(const std::vector<std::string>& command) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, nullptr);
  witness_.emplace(command);
  signals_ = shm::Fd(signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC));
  int ends[2];
  if (!signals_ || pipe2(ends, O_NONBLOCK | O_CLOEXEC) != 0)
    throw std::runtime_error(fmt::format("cannot watch for signals: {}", strerror(errno)));
  faults_ = shm::Fd(ends[0]);
  faults_in_ = shm::Fd(ends[1]);
  fault_pipe.store(ends[1]);
  for (const int signal : kFaultSignals) {
    struct sigaction action {};
    action.sa_sigaction = on_fault_signal;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigaction(signal, &action, &fault_actions[signal]);
    set_blocked(SIG_UNBLOCK, {signal});
  }
  start_thread();
}

// Before the command runs, so that a failure harms nothing. The default stack and a heap of its own would
// cost the thread 72 MiB of `ulimit -v`.
void SignalRelay::start_thread() {
  mallopt(M_ARENA_MAX, 1);
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, kThreadStackSize);
  const auto body = [](void* relay) -> void* {
    static_cast<SignalRelay*>(relay)->run();
    return nullptr;
  };
  const int error = pthread_create(&thread_, &small, body, this);
  pthread_attr_destroy(&small);
  if (error != 0) throw std::runtime_error(fmt::format("cannot start a thread: {}", strerror(error)));
}

void SignalRelay::before_exec() const {
  for (const int signal : kFaultSignals) sigaction(signal, &fault_actions[signal], nullptr);
  while (!witness_->take_signals().empty()) {
  }
}

void SignalRelay::start(pid_t command) {
  command_ = command;
  may_run_.release();
}

void SignalRelay::run() {
  may_run_.acquire();
  for (int timeout_ms = 0;;) {
    pollfd sources[] = {{signals_.get(), POLLIN, 0}, {faults_.get(), POLLIN, 0}};
    poll(sources, std::size(sources), timeout_ms);
    const std::lock_guard lock(mutex_);
    const uint64_t now = shm::monotonic_ns();
    receive();
    if (ending_) return;
    for (; !held_.empty() && held_.front().due_ns <= now; held_.pop_front()) pass_on(held_.front().signal);
    timeout_ms = held_.empty() ? -1 : static_cast<int>((held_.front().due_ns - now) / shm::kMillisecond) + 1;
  }
}

// Ends with a look at our signals and then an empty answer from the witness. So each signal to the group is
// either in both lists or in neither, however the kernel merged repeated ones.
void SignalRelay::receive() {
  std::vector<signalfd_siginfo> witnessed;
  for (size_t known = SIZE_MAX; std::exchange(known, witnessed.size()) != witnessed.size();) {
    take_own_signals();
    const std::vector<signalfd_siginfo> more = witness_->take_signals();
    witnessed.insert(witnessed.end(), more.begin(), more.end());
  }
  // A fault signal comes through a handler, on whichever thread the kernel chose, and so can be late.
  const uint64_t now = shm::monotonic_ns();
  std::erase_if(awaited_,
                [&](const Held& early) { return early.due_ns < now || drop_copies_of(early.signal); });
  for (const signalfd_siginfo& signal : witnessed) {
    if (!drop_copies_of(signal) && std::ranges::count(kFaultSignals, static_cast<int>(signal.ssi_signo)) != 0)
      awaited_.push_back({signal, now + shm::kSecond});
  }
}

void SignalRelay::take_own_signals() {
  for (const int source : {signals_.get(), faults_.get()}) {
    for (signalfd_siginfo signal{}; read(source, &signal, sizeof signal) == sizeof signal;) hold(signal);
  }
}

void SignalRelay::hold(const signalfd_siginfo& signal) {
  const uint32_t number = signal.ssi_signo;
  if (number == SIGCHLD) collector::Signals::wake();
  if (number == 0 || concerns_only_us(signal) || static_cast<pid_t>(signal.ssi_pid) == witness_->pid())
    return;
  asked_to_finish_ |= asks_to_finish(number);
  if (number == SIGCONT || is_stop_signal(number)) {
    // As in the kernel, each of the two cancels the other.
    stop_was_sent_ = number != SIGCONT;
    std::erase_if(held_, [&](const Held& held) {
      return stop_was_sent_ ? held.signal.ssi_signo == SIGCONT : is_stop_signal(held.signal.ssi_signo);
    });
  }
  held_.push_back({signal, shm::monotonic_ns() + kHoldNs});
}

// False if there was none.
bool SignalRelay::drop_copies_of(const signalfd_siginfo& witnessed) {
  const auto number = static_cast<int>(witnessed.ssi_signo);
  const auto is_copy = [&](const Held& held) {
    return held.signal.ssi_signo == witnessed.ssi_signo && held.signal.ssi_pid == witnessed.ssi_pid &&
           held.signal.ssi_code == witnessed.ssi_code;
  };
  const auto copy = std::find_if(held_.rbegin(), held_.rend(), is_copy);
  if (copy == held_.rend()) return false;
  group_was_interrupted_ |= number == SIGINT;
  // Real-time signals are queued one by one. The others merge.
  if (number >= SIGRTMIN) {
    held_.erase(std::next(copy).base());
  } else {
    std::erase_if(held_, is_copy);
  }
  // Without us, the command would lead this group, and setpgid(0, 0) would have left it here.
  if (command_ != 0 && getpgrp() == getpid() && getpgid(command_) == command_) kill(-command_, number);
  return true;
}

void SignalRelay::pass_on(const signalfd_siginfo& signal) const {
  const auto number = static_cast<int>(signal.ssi_signo);
  // A command that signals its parent, as an X server does when it is ready, means ours. The signals that end
  // a recording are taken as meant for us.
  const bool for_parent =
      static_cast<pid_t>(signal.ssi_pid) == command_ && !asks_to_finish(number) && number != SIGHUP;
  const pid_t target = for_parent ? getppid() : command_;
  if (target == 0) return;  // The parent is outside our pid namespace.
  if (signal.ssi_code == SI_QUEUE) {
    sigqueue(target, number, {.sival_ptr = reinterpret_cast<void*>(signal.ssi_ptr)});
  } else {
    kill(target, number);
  }
}

void SignalRelay::follow_stop(int signal) {
  const std::lock_guard lock(mutex_);
  receive();
  // A SIGSTOP to a background command is no job control, and its other processes still need the collector.
  const bool is_job_control = signal != SIGSTOP || stop_was_sent_ || has_the_terminal(command_);
  // A SIGCONT that is held would otherwise stay here, stopped with us.
  for (; !held_.empty(); held_.pop_front()) pass_on(held_.front().signal);
  if (!is_job_control) return;
  witness_->wake_us_with(command_);
  ::signal(signal, SIG_DFL);
  raise(signal);
  set_blocked(SIG_UNBLOCK, {signal});
  set_blocked(SIG_BLOCK, {signal});
}

void SignalRelay::end() {
  if (!witness_) return;
  {
    const std::lock_guard lock(mutex_);
    ending_ = true;
    const signalfd_siginfo nothing{};  // Ends the thread's poll.
    shm::sys(SYS_write, faults_in_.get(), &nothing, sizeof nothing);
  }
  may_run_.release();
  pthread_join(thread_, nullptr);
  fault_pipe.store(-1);
  witness_.reset();
  for (int signal = 1; signal < NSIG; ++signal) {
    const bool acts =
        asks_to_finish(signal) || signal == SIGHUP || signal == SIGCHLD || is_stop_signal(signal);
    if (!acts && std::ranges::count(kFaultSignals, signal) == 0) ::signal(signal, SIG_IGN);
    set_blocked(SIG_UNBLOCK, {signal});
  }
}

}  // namespace shmtrace::ctl
