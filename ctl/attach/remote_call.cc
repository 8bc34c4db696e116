// Takes a thread through three errands: mmap, the bootstrap, and munmap.
//
// Each errand ends by returning into a signal frame, which is written first. So the tool may die between any
// two steps, and the thread still finds its way back. A tool that lives stops it short of that frame and
// restores the registers itself. Only so can the kernel resume a sleep, or end a call with EINTR for a signal
// that came meanwhile.
#ifdef __x86_64__

#include "ctl/attach/remote_call.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include <array>
#include <csignal>
#include <cstring>
#include <tuple>

#include "ctl/attach/bootstrap.h"
#include "ctl/attach/signal_frame.h"
#include "ctl/attach/system_calls.h"
#include "shm/clock.h"
#include "shm/kill_point.h"
#include "shm/system.h"
#include "shm/text.h"

namespace shmtrace::ctl {
namespace {

// No handler of the program's may run inside dlopen. Faults cannot be put off, though. Nor can the signal by
// which glibc carries out another thread's setuid, since that thread holds a lock of the loader's until then.
uint64_t signals_to_block() {
  constexpr int kSetxidSignal = 33;
  uint64_t mask = ~uint64_t{0};
  for (const int signal : {SIGSEGV, SIGBUS, SIGSYS, kSetxidSignal}) mask &= ~(uint64_t{1} << (signal - 1));
  return mask;
}

// The frame is used only if the tool dies, and the kernel then no longer knows how to go on with a sleep.
ThreadState without_restart(ThreadState state, int32_t tid) {
  Registers& registers = state.registers;
  if (registers.orig_rax == SYS_restart_syscall) registers.orig_rax = call_behind_restart(tid, registers.rip);
  return state;
}

class RemoteCall {
 public:
  RemoteCall(HeldThread& thread, const Glibc& glibc)
      : thread_(thread),
        glibc_(glibc),
        saved_{thread.registers(), thread.extended_state(), thread.signal_mask()},
        frame_(make_signal_frame(without_restart(saved_, thread.tid()), glibc.restorer)) {}

  std::optional<shm::AttachReply> run(const std::string& library, const shm::AttachRequest& request) {
    write_frame();
    SHMTRACE_KILL_POINT("attach.frame_written");
    map_memory();
    SHMTRACE_KILL_POINT("attach.mapped");
    write_code(Bootstrap::kGateOffset, Bootstrap::gate_bytes(glibc_));
    write_code(0, Bootstrap::bytes(memory_, token_, glibc_, library, request));
    SHMTRACE_KILL_POINT("attach.code_written");
    thread_.set_registers(errand_at(memory_));
    thread_.resume();
    SHMTRACE_KILL_POINT("attach.calling");
    const auto result = await_result();
    SHMTRACE_KILL_POINT("attach.replied");
    if (!result) return std::nullopt;
    unmap_and_restore(result->kept != 0 ? Bootstrap::kGateOffset : Bootstrap::kSize);
    return result->reply;
  }

 private:
  // A read through /proc makes the main thread's stack grow. The other two calls do not, but they respect a
  // guard page. The frame may be larger than that page, so all of it is read before any is written.
  void write_frame() {
    std::string below(frame_.bytes.size(), '\0');
    const auto is_there = [&] {
      return read_memory(thread_.tid(), frame_.address, below.data(), below.size());
    };
    if (!is_there()) {
      shm::sys(SYS_pread64, open_memory(O_RDONLY).get(), below.data(), 1, frame_.address);
      if (!is_there()) throw StackIsFull();
    }
    const iovec ours{frame_.bytes.data(), frame_.bytes.size()};
    const iovec theirs{reinterpret_cast<void*>(frame_.address), frame_.bytes.size()};
    if (process_vm_writev(thread_.tid(), &ours, 1, &theirs, 1, 0) != static_cast<ssize_t>(ours.iov_len))
      throw StackIsFull();
  }

  shm::Fd open_memory(int flags) const {
    return shm::open_at(AT_FDCWD, fmt::format("/proc/{}/mem", thread_.tid()).c_str(), flags);
  }

  Registers errand_at(uint64_t address) const {
    Registers registers = saved_.registers;
    registers.rip = address;
    registers.rsp = frame_.address;
    registers.orig_rax = ~0ULL;  // There is no system call to restart.
    return registers;
  }

  void aim_at_system_call(long number, const std::array<uint64_t, 6>& arguments) const {
    Registers registers = errand_at(glibc_.system_call);
    registers.rax = number;
    std::tie(registers.rdi, registers.rsi, registers.rdx, registers.r10, registers.r8, registers.r9) =
        std::tuple_cat(arguments);
    thread_.set_registers(registers);
  }

  void map_memory() {
    aim_at_system_call(SYS_mmap,
                       {0, Bootstrap::kSize, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, ~0ULL, 0});
    SHMTRACE_KILL_POINT("attach.diverted");
    thread_.set_signal_mask(saved_.signal_mask | signals_to_block());
    SHMTRACE_KILL_POINT("attach.signals_blocked");
    thread_.run_system_call();
    const Registers after = thread_.registers();
    // A signal's handler has begun, which returns to the errand and so to the frame.
    if (after.rsp != frame_.address) throw PassingRefusal("it took a signal at the wrong moment; try again");
    if (const auto result = static_cast<int64_t>(after.rax); result <= 0) {
      restore();
      throw Refusal(fmt::format("it cannot map executable memory: {}", strerror(static_cast<int>(-result))));
    }
    memory_ = after.rax;
  }

  void write_code(uint64_t offset, const std::string& bytes) {
    const shm::Fd file = open_memory(O_WRONLY);
    const int error =
        file ? shm::write_at(file.get(), bytes.data(), bytes.size(), memory_ + offset) : file.error();
    if (error == 0) return;
    unmap_and_restore(Bootstrap::kSize);
    throw Refusal(fmt::format("the kernel does not let us write to its memory: {}", strerror(error)));
  }

  bool has_token(uint64_t offset) const {
    return read_value<uint64_t>(thread_.tid(), memory_ + offset) == token_;
  }

  // With a result, the thread is stopped in the bootstrap. Without, we were too slow, and it went back by
  // itself.
  std::optional<BootstrapResult> await_result() {
    constexpr uint64_t kPatience = 30 * shm::kSecond;
    const uint64_t began = shm::monotonic_ns();
    while (!has_token(Bootstrap::kResultOffset) && has_token(Bootstrap::kTokenOffset)) {
      if (shm::monotonic_ns() - began > kPatience)
        throw PassingRefusal(fmt::format("its thread {} has been in the loader for 30 s", thread_.tid()));
      thread_.pass_signals();
      back_off(began);
    }
    thread_.stop();
    // A handler that the bootstrap cannot block may be running on top of it.
    while (has_token(Bootstrap::kResultOffset) &&
           thread_.registers().rip - memory_ >= Bootstrap::kReadOnlySize) {
      thread_.resume();
      back_off(began);
      thread_.stop();
    }
    const auto result = read_value<BootstrapResult>(thread_.tid(), memory_ + Bootstrap::kResultOffset);
    if (result && result->finished == token_) return result;
    thread_.keep_call_going();
    return std::nullopt;
  }

  void unmap_and_restore(uint64_t size) {
    aim_at_system_call(SYS_munmap, {memory_, size});
    thread_.run_system_call();
    SHMTRACE_KILL_POINT("attach.unmapped");
    if (thread_.registers().rsp == frame_.address) restore();
  }

  // The registers come last: until then, the thread is still bound for the frame.
  void restore() const {
    thread_.set_extended_state(saved_.extended);
    thread_.set_signal_mask(saved_.signal_mask);
    SHMTRACE_KILL_POINT("attach.signals_restored");
    thread_.set_registers(saved_.registers);
    SHMTRACE_KILL_POINT("attach.restored");
  }

  HeldThread& thread_;
  const Glibc& glibc_;
  ThreadState saved_;
  SignalFrame frame_;
  uint64_t token_ = shm::hash_word(shm::monotonic_ns()) | 1;
  uint64_t memory_ = 0;
};

}  // namespace

std::optional<shm::AttachReply> call_on_thread(HeldThread& thread, const Glibc& glibc,
                                               const std::string& library,
                                               const shm::AttachRequest& request) {
  return RemoteCall(thread, glibc).run(library, request);
}

}  // namespace shmtrace::ctl

#endif
