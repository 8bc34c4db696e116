// The ptrace requests, and the waiting between them.
#ifdef __x86_64__

#include "ctl/attach/held_thread.h"

#include <elf.h>
#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <cstring>

#include "ctl/attach/process_image.h"
#include "ctl/attach/system_calls.h"
#include "shm/clock.h"
#include "shm/kill_point.h"
#include "shm/system.h"
#include "shm/text.h"

namespace shmtrace::ctl {
namespace {

template <class Address, class Data>
void ask_ptrace(int request, int32_t tid, Address address, Data data) {
  const long result = shm::sys(SYS_ptrace, request, tid, address, data);
  if (result == -ESRCH) throw ThreadGone();
  if (result < 0) throw Refusal(fmt::format("ptrace failed: {}", strerror(static_cast<int>(-result))));
}

}  // namespace

void back_off(uint64_t since_ns) {
  const uint64_t nap = std::clamp<uint64_t>((shm::monotonic_ns() - since_ns) / 16, 20'000, shm::kMillisecond);
  const timespec time{0, static_cast<long>(nap)};
  nanosleep(&time, nullptr);
}

void release_ended_thread(int32_t tid) {
  for (const uint64_t began = shm::monotonic_ns(); shm::monotonic_ns() - began < shm::kSecond;
       back_off(began)) {
    siginfo_t info{};
    if (waitid(P_PID, tid, &info, WEXITED | WNOHANG | __WALL) != 0 || info.si_pid != 0) return;
  }
}

HeldThread::HeldThread(int32_t tid) : tid_(tid) {
  // Without this option, a thread that we left at a system call by dying would get a SIGTRAP.
  const long result = shm::sys(SYS_ptrace, PTRACE_SEIZE, tid, 0, PTRACE_O_TRACESYSGOOD);
  if (result != 0) {
    const ThreadStatus status = thread_status(tid);
    if (status.state == 'X' || status.state == 'Z' || result == -ESRCH) throw ThreadGone();
    if (status.tracer != 0) throw PassingRefusal(fmt::format("process {} is tracing it", status.tracer));
    throw Refusal(fmt::format("ptrace is not allowed here ({}); try --profile, or record it as a command",
                              strerror(static_cast<int>(-result))));
  }
  SHMTRACE_KILL_POINT("attach.seized");
  ask_ptrace(PTRACE_INTERRUPT, tid_, 0, 0);
  await_stop();
  keep_call_going();
  SHMTRACE_KILL_POINT("attach.stopped");
}

HeldThread::~HeldThread() {
  const long result = shm::sys(SYS_ptrace, PTRACE_DETACH, tid_, 0, stop_ == Stop::kSignal ? signal_ : 0);
  if (result == -ESRCH && stop_ != Stop::kRunning) release_ended_thread(tid_);
}

// Some calls, such as epoll_wait, fail with EINTR after any stop. With this result instead, the kernel starts
// them again, unless a signal handler runs.
void HeldThread::keep_call_going() {
  Registers now = registers();
  const SystemCall call{static_cast<int64_t>(now.orig_rax),
                        {now.rdi, now.rsi, now.rdx, now.r10, now.r8, now.r9}};
  if (call.number < 0) return;
  if (static_cast<int64_t>(now.rax) == -EINTR && call.number != SYS_close && stop_ != Stop::kGroupStop) {
    now.rax = -kRestartUnlessHandled;
    set_registers(now);
    restarted_timeout_ns_ = is_socket_wait(call) ? kUnknownTimeout : restartable_timeout_ns(tid_, call);
  }
  if (asks_for_restart(now.rax)) interrupted_call_ = call;
}

bool HeldThread::has_cut_a_write() const {
  const Registers now = registers();
  uint64_t wanted = now.orig_rax == SYS_write || now.orig_rax == SYS_sendto ? now.rdx : 0;
  if (now.orig_rax == SYS_writev || now.orig_rax == SYS_sendmsg) {
    const msghdr message = read_value<msghdr>(tid_, now.rsi).value_or(msghdr{});
    const auto parts = now.orig_rax == SYS_writev ? now.rsi : reinterpret_cast<uint64_t>(message.msg_iov);
    const uint64_t count = now.orig_rax == SYS_writev ? now.rdx : message.msg_iovlen;
    for (uint64_t i = 0; i < std::min<uint64_t>(count, IOV_MAX); ++i)
      wanted += read_value<iovec>(tid_, parts + i * sizeof(iovec)).value_or(iovec{}).iov_len;
  }
  if (static_cast<int64_t>(now.rax) <= 0 || now.rax >= wanted) return false;
  const std::string file = proc_text(tid_, fmt::format("fdinfo/{}", static_cast<int>(now.rdi)));
  std::string_view flags = std::string_view(file).substr(std::min(file.find("flags:"), file.size()));
  shm::take_until(flags, '\t');
  return (shm::leading_number(flags, 8) & O_NONBLOCK) == 0;
}

bool HeldThread::is_in_rseq() const {
  constexpr int kGetRseqConfiguration = 0x420f;
  struct {
    uint64_t area;
    uint32_t rest[4];
  } configuration{};
  struct Sequence {
    uint64_t version_and_flags, start, size;
  };
  if (shm::sys(SYS_ptrace, kGetRseqConfiguration, tid_, sizeof configuration, &configuration) < 0)
    return false;
  const uint64_t current = read_value<uint64_t>(tid_, configuration.area + 8).value_or(0);
  const auto sequence = read_value<Sequence>(tid_, current);
  return sequence && registers().rip - sequence->start < sequence->size;
}

Registers HeldThread::registers() const {
  Registers registers{};
  ask_ptrace(PTRACE_GETREGS, tid_, 0, &registers);
  return registers;
}

void HeldThread::set_registers(const Registers& registers) const {
  ask_ptrace(PTRACE_SETREGS, tid_, 0, &registers);
}

std::string HeldThread::extended_state() const {
  std::string state(size_t{64} << 10, '\0');
  iovec buffer{state.data(), state.size()};
  ask_ptrace(PTRACE_GETREGSET, tid_, NT_X86_XSTATE, &buffer);
  state.resize(buffer.iov_len);
  return state;
}

void HeldThread::set_extended_state(std::string state) const {
  iovec buffer{state.data(), state.size()};
  ask_ptrace(PTRACE_SETREGSET, tid_, NT_X86_XSTATE, &buffer);
}

uint64_t HeldThread::signal_mask() const {
  uint64_t mask = 0;
  ask_ptrace(PTRACE_GETSIGMASK, tid_, sizeof mask, &mask);
  return mask;
}

void HeldThread::set_signal_mask(uint64_t mask) const {
  ask_ptrace(PTRACE_SETSIGMASK, tid_, sizeof mask, &mask);
}

// WNOWAIT leaves a signal with the thread, so that it is delivered even if we die now.
void HeldThread::poll() {
  siginfo_t info{};
  if (waitid(P_PID, tid_, &info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) throw ThreadGone();
  if (info.si_pid == 0) return;
  if (info.si_code != CLD_TRAPPED) throw ThreadGone();
  signal_ = info.si_status & 0xff;
  if (info.si_status >> 8 == PTRACE_EVENT_STOP) {
    stop_ = signal_ == SIGTRAP ? Stop::kInterrupted : Stop::kGroupStop;
  } else {
    stop_ = signal_ == (SIGTRAP | 0x80) ? Stop::kSystemCall : Stop::kSignal;
  }
}

void HeldThread::await_stop() {
  constexpr uint64_t kPatience = 10 * shm::kSecond;
  const uint64_t began = shm::monotonic_ns();
  for (poll(); stop_ == Stop::kRunning; poll()) {
    if (shm::monotonic_ns() - began > kPatience)
      throw PassingRefusal(fmt::format("its thread {} has been stuck in the kernel for 10 s", tid_));
    back_off(began);
  }
}

void HeldThread::continue_with(int request) {
  ask_ptrace(request, tid_, 0, stop_ == Stop::kSignal ? signal_ : 0);
  stop_ = Stop::kRunning;
}

void HeldThread::resume() { continue_with(PTRACE_CONT); }

void HeldThread::pass_signals() {
  poll();
  if (stop_ != Stop::kRunning) resume();
}

// Any other kind of stop cancels a pending interrupt, which must then be asked for again.
void HeldThread::stop() {
  do {
    ask_ptrace(PTRACE_INTERRUPT, tid_, 0, 0);
    if (stop_ != Stop::kRunning) resume();
    await_stop();
  } while (stop_ != Stop::kInterrupted && stop_ != Stop::kGroupStop);
}

void HeldThread::run_system_call() {
  const uint64_t instruction = registers().rip;
  // A signal handler may run first, and make calls of its own.
  do {
    continue_with(PTRACE_SYSCALL);
    await_stop();
  } while (stop_ != Stop::kSystemCall || registers().rip != instruction + kSystemCallSize);
  SHMTRACE_KILL_POINT("attach.in_system_call");
  stop();
}

}  // namespace shmtrace::ctl

#endif
