// Each hook is one jump, since libshmtrace's looks at where it was called from.
#include "lib/patch/compiler_hooks.h"

#include "lib/preload/next.h"

namespace shmtrace::lib {
namespace {

void ignore_call(void* /*function*/, void* /*call_site*/) {}

constinit Next<void(void*, void*)> next_enter(ignore_call);
constinit Next<void(void*, void*)> next_exit(ignore_call);

}  // namespace

void pass_on_compiler_hooks() {
  if (void* found = find_next("__cyg_profile_func_enter")) next_enter.set(found);
  if (void* found = find_next("__cyg_profile_func_exit")) next_exit.set(found);
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
SHMTRACE_PRELOADED void __cyg_profile_func_enter(void* function, void* call_site) {
  next_enter(function, call_site);
}
SHMTRACE_PRELOADED void __cyg_profile_func_exit(void* function, void* call_site) {
  next_exit(function, call_site);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

}  // namespace shmtrace::lib
