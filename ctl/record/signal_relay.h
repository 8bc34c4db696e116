// Makes `record` stand in for its command: the command gets each signal once, and we stop when it stops.
#pragma once

#include <pthread.h>

#include <csignal>
#include <deque>
#include <mutex>
#include <optional>
#include <semaphore>

#include "ctl/record/signal_witness.h"

namespace shmtrace::ctl {

/// The command shares our process group, as it would the shell's job. What is sent to the group reaches it
/// directly, and what is sent to us alone is passed on by a thread, however busy the collector is.
class SignalRelay {
 public:
  /// Blocks signals for the process, so make it after collector::Signals and before any thread.
  explicit SignalRelay(const std::vector<std::string>& command);
  ~SignalRelay() { end(); }
  SignalRelay(const SignalRelay&) = delete;
  SignalRelay& operator=(const SignalRelay&) = delete;

  /// For the command's process, before it unblocks signals. It has missed those that the group got so far.
  void before_exec() const;
  void start(pid_t command);
  /// The command was stopped by `signal`. If that is job control, we stop too, until it runs again.
  void follow_stop(int signal);
  /// Leaves the signals that end a tool to collector::Signals, lets job control act on us, and ignores the
  /// rest.
  void end();

  /// After end(): whether a signal asked the command to finish, as SIGTERM does.
  bool asked_to_finish() const { return asked_to_finish_; }
  /// After end(): whether the whole group got a SIGINT, as from Ctrl-C.
  bool group_was_interrupted() const { return group_was_interrupted_; }

 private:
  struct Held {
    signalfd_siginfo signal;
    uint64_t due_ns;
  };

  void start_thread();
  void run();
  void receive();
  void take_own_signals();
  void hold(const signalfd_siginfo& signal);
  bool drop_copies_of(const signalfd_siginfo& witnessed);
  void pass_on(const signalfd_siginfo& signal) const;

  std::optional<SignalWitness> witness_;
  shm::Fd signals_;
  shm::Fd faults_;  ///< A pipe from the handler of the signals that cannot stay blocked.
  shm::Fd faults_in_;
  pid_t command_ = 0;
  pthread_t thread_{};
  std::counting_semaphore<2> may_run_{0};  ///< By start() and by end().

  std::mutex mutex_;          ///< Guards what follows, and the requests to the witness.
  std::deque<Held> awaited_;  // The witness has had these, and our own copies are still to come.
  std::deque<Held> held_;     ///< Signals that the witness has not reported so far, oldest first.
  bool ending_ = false;
  bool stop_was_sent_ = false;
  bool asked_to_finish_ = false;
  bool group_was_interrupted_ = false;
};

}  // namespace shmtrace::ctl
