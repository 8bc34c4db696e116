// Starts the runtime, and takes it through forks and the exit.

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include "lib/core/attach.h"
#include "lib/core/parts.h"
#include "lib/core/process_info.h"
#include "lib/core/realtime.h"
#include "lib/core/thread_names.h"
#include "lib/core/writers.h"
#include "lib/functions/call_stack.h"
#include "lib/functions/verdicts.h"
#include "lib/interpose.h"
#include "lib/locked_memory.h"
#include "lib/markers/state_table.h"
#include "lib/modules/modules.h"

// Defined if `record --attach` loaded the runtime.
extern "C" [[gnu::weak, gnu::visibility("default")]] bool shmtrace_attach_has_ended();

namespace shmtrace::lib {
namespace {

constexpr RuntimePart kParts[] = {
    {.on_start = prepare_thread_names, .before_fork = note_coming_fork},
    {.on_start = rescan_modules,
     .before_fork = hold_rescans,
     .after_fork_in_parent = release_rescans,
     .on_child_segment = inherit_modules},
    {.on_child_segment = inherit_states},
    {.before_fork = save_calls_before_fork,
     .after_fork_in_parent = drop_saved_calls_in_parent,
     .after_fork_in_child = keep_saved_calls_in_child,
     .on_thread_exit = end_own_calls,
     .on_unload = [] { verdict_cache.forget(); }},
};

constinit std::atomic<bool> started{false};

// A program that was only attached to must not pay for that at each later fork. Its children then get a
// segment only when they need one, as after a raw fork.
bool is_dormant() { return shmtrace_attach_has_ended != nullptr && shmtrace_attach_has_ended(); }

// Another thread may make the segment while this one forks.
constinit thread_local bool forks_unattached [[gnu::tls_model("initial-exec")]] = false;

// A signal handler that forks may have interrupted an event, and the child may return into it. That child
// keeps its writers for the event to finish with, and is not traced.
void before_fork() {
  forks_unattached = !(is_dormant() ? attached() : tracing());
  if (forks_unattached) return;
  run_hooks(&RuntimePart::before_fork);
  this_thread.forking_in_event = in_event(stack_mark());
  if (this_thread.forking_in_event) wipe_writers_on_fork(false);
}

void after_fork_in_parent() {
  if (forks_unattached || !attached()) return;
  run_hooks(&RuntimePart::after_fork_in_parent);
  if (std::exchange(this_thread.forking_in_event, false)) wipe_writers_on_fork(true);
}

void after_fork_in_child() {
  run_hooks(&RuntimePart::after_fork_in_child);
  if (std::exchange(this_thread.forking_in_event, false)) return detach_child();

  // As the first touch of its page, a store takes one fault where a load would lead to two.
  fork_local().had_one_thread.store(true);
  // An earlier handler may have emitted already.
  if (fork_local().writers.load() == nullptr) forget_writers();
  if (!is_dormant()) tracing();
}

// The static library may be part of a plugin. Were that unloaded, each load would leave another runtime's
// segment behind. dlopen is looked up because a reference to it draws a warning from the linker in a fully
// static program.
void keep_own_module_loaded() {
  Dl_info self{};
  link_map* module = nullptr;
  if (dladdr1(&started, &self, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) == 0 ||
      module->l_name[0] == '\0')
    return;
  if (std::string_view(module->l_name).ends_with("libshmtrace.so.1")) return;
  auto* open = reinterpret_cast<decltype(&dlopen)>(dlsym(RTLD_DEFAULT, "dlopen"));
  if (open == nullptr || open(module->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) == nullptr) dlerror();
}

[[gnu::constructor(101)]] void construct() { start_runtime(); }

// Events from later destructors and other threads are still kept: nothing is torn down.
[[gnu::destructor(101)]] void destruct() {
  if (!attached() || in_vfork_child()) return;
  run_hooks(&RuntimePart::on_thread_exit);
  stop_watching_threads();
  save_other_threads_names();
  note_end(shm::ImageEnd::kExit);
}

}  // namespace

void run_hooks(Hook RuntimePart::*hook) {
  for (const RuntimePart& part : kParts) {
    if (part.*hook != nullptr) (part.*hook)();
  }
}

void start_runtime() {
  if (started.exchange(true)) return;
  const int saved = errno;
  find_real_functions();
  if (tracing()) {
    keep_own_module_loaded();
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    start_watching_threads();
    run_hooks(&RuntimePart::on_start);
    expect_mlockall();
    prepare_realtime();
    if (has_ring() || process.pool.is_realtime()) prepare_first_event();
  }
  errno = saved;
}

bool runtime_started() { return started.load(); }

}  // namespace shmtrace::lib
