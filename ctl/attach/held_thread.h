// One thread of another process, stopped with ptrace while the others run on. For x86-64.
//
// If the tool dies, the kernel lets the thread go with whatever registers it has. So there are no breakpoints
// and no single steps here, which would leave it a SIGTRAP, and no signal is ever taken off its hands.
#pragma once

#include <sys/user.h>

#include <cstdint>
#include <string>

#include "ctl/attach/proc_files.h"

namespace shmtrace::ctl {

using Registers = user_regs_struct;

/// The thread has ended, though its process may live.
struct ThreadGone : std::runtime_error {
  ThreadGone() : std::runtime_error("the thread has ended") {}
};

/// Methods throw ThreadGone, or PassingRefusal if the thread does not stop in time. Only the thread that made
/// the object may use it. A thread that never stopped is released when that one ends.
class HeldThread {
 public:
  /// Stops the thread. Throws Refusal if the kernel forbids it.
  explicit HeldThread(int32_t tid);
  /// Lets it go on.
  ~HeldThread();
  HeldThread(const HeldThread&) = delete;
  HeldThread& operator=(const HeldThread&) = delete;

  int32_t tid() const { return tid_; }
  /// False if it stopped to take a signal, or because its process is being stopped.
  bool is_undisturbed() const { return stop_ == Stop::kInterrupted; }
  /// The system call that it was waiting in, and will go back to. Its number is negative if there is none.
  const SystemCall& interrupted_call() const { return interrupted_call_; }
  /// The time-out that the stop has made begin anew: 0 for none, and kUnknownTimeout for a socket's.
  uint64_t restarted_timeout_ns() const { return restarted_timeout_ns_; }
  /// Whether the stop made a blocking write return early, with only a part written.
  bool has_cut_a_write() const;
  /// Whether it is in a restartable sequence, which the kernel must be left to abort.
  bool is_in_rseq() const;

  Registers registers() const;
  void set_registers(const Registers& registers) const;
  /// The floating-point and vector registers, as XSAVE stores them.
  std::string extended_state() const;
  void set_extended_state(std::string state) const;
  uint64_t signal_mask() const;
  void set_signal_mask(uint64_t mask) const;

  /// Lets it run, still traced.
  void resume();
  /// While it runs: lets it take a signal, if it has stopped for one.
  void pass_signals();
  /// Stops it again.
  void stop();
  /// Lets it run through its next system call, and stops it before it is back in user code.
  void run_system_call();
  /// After stop(), if it was running the program: hides the stop from a system call that it was in.
  void keep_call_going();

 private:
  enum class Stop : uint8_t { kRunning, kInterrupted, kGroupStop, kSignal, kSystemCall };

  void poll();
  void await_stop();
  void continue_with(int request);

  int32_t tid_;
  Stop stop_ = Stop::kRunning;
  int signal_ = 0;  // With kSignal: the one that it is about to take.
  SystemCall interrupted_call_;
  uint64_t restarted_timeout_ns_ = 0;
};

/// Call it after ThreadGone. Until its tracer has waited for a thread that ended, no other can finish an
/// exec.
void release_ended_thread(int32_t tid);

/// Sleeps briefly, and for longer the longer `since_ns` is ago.
void back_off(uint64_t since_ns);

}  // namespace shmtrace::ctl
