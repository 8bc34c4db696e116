#include "lib/lifetime.h"

#include <pthread.h>

#include "lib/call_stack.h"
#include "lib/interpose.h"
#include "lib/modules.h"
#include "lib/process.h"
#include "lib/writers.h"

namespace shmtrace::lib {
namespace {

constinit std::atomic<bool> started{false};

// A signal handler that forks may have interrupted an event, and the child may return into it. That child
// keeps its writers for the event to finish with, and is not traced.
void before_fork() {
  if (!tracing()) return;
  save_calls_before_fork();
  this_thread.forking_in_event = in_event(stack_mark());
  if (this_thread.forking_in_event) wipe_writers_on_fork(false);
}

void after_fork_in_parent() {
  drop_saved_calls_in_parent();
  if (std::exchange(this_thread.forking_in_event, false)) wipe_writers_on_fork(true);
}

void after_fork_in_child() {
  keep_saved_calls_in_child();
  if (std::exchange(this_thread.forking_in_event, false)) return detach_child();
  // An earlier handler may have emitted, and so attached, already.
  if (!attached()) forget_writers();
  tracing();
}

[[gnu::constructor(101)]] void construct() { start_runtime(); }

// Events from later destructors and other threads are still kept: nothing is torn down.
[[gnu::destructor(101)]] void destruct() {
  if (!attached() || in_vfork_child()) return;
  stop_watching_threads();
  note_end(shm::ImageEnd::kExit);
}

}  // namespace

void start_runtime() {
  if (started.exchange(true)) return;
  const int saved = errno;
  find_real_functions();
  if (tracing()) {
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    start_watching_threads();
    rescan_modules();
    if (has_ring()) prepare_first_event();
  }
  errno = saved;
}

bool runtime_started() { return started.load(); }

}  // namespace shmtrace::lib
