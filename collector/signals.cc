// Installs the handlers that turn signals into a flag and a wake-up.
#include "collector/signals.h"

namespace shmtrace::collector {
namespace {

std::atomic<bool> stopping{false};
std::atomic<shm::SessionLive*> to_wake{nullptr};

void on_signal(int signal) {
  if (signal != SIGCHLD) stopping.store(true);
  Signals::wake();
}

}  // namespace

Signals::Signals() {
  sigset_t caught;
  sigemptyset(&caught);
  for (const int signal : {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGCHLD, SIGPIPE, SIGXFSZ}) {
    struct sigaction action {};
    sigaction(signal, nullptr, &before_[signal]);
    const bool under_nohup = signal == SIGHUP && before_[signal].sa_handler == SIG_IGN;
    if (signal == SIGPIPE || signal == SIGXFSZ || under_nohup) {
      action.sa_handler = SIG_IGN;
    } else {
      action.sa_handler = on_signal;
      action.sa_flags = SA_RESTART;
      sigaddset(&caught, signal);
    }
    sigaction(signal, &action, nullptr);
  }
  sigprocmask(SIG_UNBLOCK, &caught, &mask_before_);
}

void Signals::restore() const {
  for (const auto& [signal, action] : before_) sigaction(signal, &action, nullptr);
  sigprocmask(SIG_SETMASK, &mask_before_, nullptr);
}

bool Signals::stop_asked() { return stopping.load(); }

void Signals::wake() {
  if (shm::SessionLive* live = to_wake.load()) live->ring_doorbell(true);
}

Signals::Waking::Waking(shm::SessionLive& live) { to_wake.store(&live); }

Signals::Waking::~Waking() { to_wake.store(nullptr); }

}  // namespace shmtrace::collector
