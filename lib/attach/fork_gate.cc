// A fork counts itself and then looks at the gate; a request closes the gate and then looks at the count.
#include "lib/attach/fork_gate.h"

#include <pthread.h>

#include <atomic>
#include <cstdint>

#include "shm/clock.h"
#include "shm/system.h"

namespace shmtrace::lib {
namespace {

// Sequentially consistent, so that one side always sees the other.
constinit std::atomic<uint32_t> gate_is_closed{0};
constinit std::atomic<uint32_t> forks_under_way{0};

bool becomes_zero(const std::atomic<uint32_t>& word, uint64_t deadline_ns) {
  for (uint32_t seen = 0; (seen = word.load()) != 0;) {
    const uint64_t now = shm::monotonic_ns();
    if (now >= deadline_ns) return false;
    shm::futex_wait(word, seen, deadline_ns - now);
  }
  return true;
}

void end_fork() {
  --forks_under_way;
  if (gate_is_closed.load() != 0) shm::futex_wake_all(forks_under_way);
}

void begin_fork() {
  ++forks_under_way;
  if (gate_is_closed.load() == 0) return;
  end_fork();
  becomes_zero(gate_is_closed, shm::monotonic_ns() + shm::kSecond);
  ++forks_under_way;
}

void reset_in_child() {
  gate_is_closed.store(0);
  forks_under_way.store(0);
}

}  // namespace

void install_fork_gate() { pthread_atfork(begin_fork, end_fork, reset_in_child); }

ClosedForkGate::ClosedForkGate() {
  gate_is_closed.store(1);
  is_quiet_ = becomes_zero(forks_under_way, shm::monotonic_ns() + 20 * shm::kMillisecond);
}

ClosedForkGate::~ClosedForkGate() {
  gate_is_closed.store(0);
  shm::futex_wake_all(gate_is_closed);
}

}  // namespace shmtrace::lib
