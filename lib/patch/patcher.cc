// Starts libshmtrace-patch.so, and has each module patched before its constructors run.

#include <sys/single_threaded.h>

#include <charconv>

#include "lib/core/patch_support.h"
#include "lib/patch/apply.h"
#include "lib/patch/compiler_hooks.h"
#include "lib/patch/slow_path.h"
#include "lib/preload/next.h"

namespace shmtrace::lib {
namespace {

constinit std::atomic<uint64_t> followed_session{0};
constinit bool has_started = false;

void apply_answer() {
#if defined(__x86_64__)
  uint64_t size = 0;
  char* plans = shmtrace_patched_plans(&size);
  if (plans == nullptr) return;
  const shm::SignalBlock signals;
  prepare_slow_path();
  for (uint64_t at = 0; at + sizeof(shm::ModulePlan) <= size;) {
    auto& plan = *reinterpret_cast<shm::ModulePlan*>(plans + at);
    at += plan.size();
    if (at <= size) apply_plan(plan);
  }
#endif
}

// The loader runs one initialiser at a time, and unloads nothing meanwhile.
void patch_new_modules() {
  const int saved = errno;
  if (!std::exchange(has_started, true)) {
    const std::string_view given = shm::environment_variable(shm::kPatchVariable);
    uint64_t session = 0;
    std::from_chars(given.data(), given.data() + given.size(), session);
    followed_session.store(session);
    if (shm::environment_variable(shm::kMuteHooksVariable) != "1") pass_on_compiler_hooks();
    shmtrace_patched_watch(patch_new_modules);
  }
  if (const uint64_t session = followed_session.load();
      shmtrace_patched_ask(session, __libc_single_threaded == 0)) {
    apply_answer();
    shmtrace_patched_applied(session);
  }
  errno = saved;
}

// For a program that has a __gmon_start__ of its own.
[[gnu::constructor]] void start_patching() { patch_new_modules(); }

}  // namespace

// As libshmtrace's does, but from the first shared object on, and so before any can have started a thread.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
SHMTRACE_PRELOADED void __gmon_start__() {
  patch_new_modules();
  if (auto* next = reinterpret_cast<void (*)()>(find_next("__gmon_start__"))) next();
}

SHMTRACE_PRELOADED int shmtrace_patch_attach(uint64_t session) {
  const int saved = errno;
  apply_answer();
  shmtrace_patched_applied(0);
  followed_session.store(session);
  errno = saved;
  return 0;
}

}  // namespace shmtrace::lib
