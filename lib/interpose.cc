// Stands in front of libc's exec functions and dlclose, and notices loads.
#include "lib/interpose.h"

#include <alloca.h>
#include <dlfcn.h>
#include <spawn.h>

#include <cstdarg>

#include "lib/core/attach.h"
#include "lib/core/thread_names.h"
#include "lib/core/writers.h"
#include "lib/modules/modules.h"
#include "lib/modules/patch_requests.h"

// Weak, so that a program or a sanitizer may have its own.
#define SHMTRACE_INTERPOSED extern "C" [[gnu::visibility("default"), gnu::weak]]

// A fully static program has no next definition to look up, but it has these names.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak]] int __execvpe(const char*, char* const*, char* const*);
extern "C" [[gnu::weak]] int __dlclose(void*);
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

// libshmtrace-attach.so sets it, to hear of each module that is loaded. Guarded by the loader's lock.
extern "C" {
[[gnu::visibility("default")]] void (*shmtrace_preload_on_load)() = nullptr;
}

namespace shmtrace::lib {
namespace {

// A weak reference takes nothing from libc.a. This strong one makes the linker include __execvpe.
[[gnu::used]] constexpr auto kBringsExecvpe = &posix_spawnp;

// The definition that ours stands in front of, or `fallback` in a static program. The accesses are relaxed,
// since every thread finds the same function.
template <class Function>
class Real {
 public:
  constexpr Real(const char* name, Function* fallback) : name_(name), fallback_(fallback) {}

  Function* get() {
    if (found_.load(std::memory_order_relaxed) == nullptr) {
      auto* next = reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name_));
      if (next == nullptr) dlerror();
      found_.store(next != nullptr ? next : fallback_, std::memory_order_relaxed);
    }
    return found_.load(std::memory_order_relaxed);
  }

 private:
  const char* name_;
  Function* fallback_;
  std::atomic<Function*> found_{nullptr};
};

using Exec = int(const char*, char* const*, char* const*);

int execveat_call(int directory, const char* path, char* const* argv, char* const* envp, int flags) {
  return static_cast<int>(syscall(SYS_execveat, directory, path, argv, envp, flags));
}
int execve_call(const char* path, char* const* argv, char* const* envp) {
  return static_cast<int>(syscall(SYS_execve, path, argv, envp));
}
int fexecve_call(int fd, char* const* argv, char* const* envp) {
  if (fd >= 0) return execveat_call(fd, "", argv, envp, AT_EMPTY_PATH);
  errno = EINVAL;
  return -1;
}
int static_execvpe(const char* file, char* const* argv, char* const* envp) {
  return __execvpe(file, argv, envp);
}
int static_dlclose(void* handle) { return __dlclose(handle); }

constinit Real<Exec> real_execve("execve", execve_call);
constinit Real<Exec> real_execvpe("execvpe", static_execvpe);
constinit Real<decltype(fexecve_call)> real_fexecve("fexecve", fexecve_call);
constinit Real<decltype(execveat_call)> real_execveat("execveat", execveat_call);
constinit Real<int(void*)> real_dlclose("dlclose", static_dlclose);

// Notes the exec in the segment first, and takes that back if it fails. Without the note, tools could not
// tell an exec of an untraced program from a crash.
template <class Function, class... Args>
int exec(Real<Function>& real, Args... args) {
  if (in_vfork_child()) return real.get()(args...);
  note_last_name();
  save_other_threads_names();
  note_end(shm::ImageEnd::kExec);
  const int result = real.get()(args...);
  note_end(shm::ImageEnd::kNone);
  return result;
}

// For execl and its kin: gathers the variable arguments in an array.
int exec_list(Real<Exec>& real, const char* path, const char* first, va_list rest, bool has_environment) {
  va_list counting;
  va_copy(counting, rest);
  size_t count = 1;
  for (const char* argument = first; argument != nullptr; argument = va_arg(counting, const char*)) ++count;
  va_end(counting);
  auto** argv = static_cast<char**>(alloca(count * sizeof(char*)));
  argv[0] = const_cast<char*>(first);
  for (size_t i = 1; i < count; ++i) argv[i] = va_arg(rest, char*);
  return exec(real, path, argv, has_environment ? va_arg(rest, char* const*) : environ);
}

}  // namespace

void find_real_functions() {
  real_execve.get();
  real_execvpe.get();
  real_fexecve.get();
  real_execveat.get();
  real_dlclose.get();
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
SHMTRACE_INTERPOSED int execve(const char* path, char* const* argv, char* const* envp) noexcept {
  return exec(real_execve, path, argv, envp);
}
SHMTRACE_INTERPOSED int execv(const char* path, char* const* argv) noexcept {
  return exec(real_execve, path, argv, environ);
}
SHMTRACE_INTERPOSED int execvpe(const char* file, char* const* argv, char* const* envp) noexcept {
  return exec(real_execvpe, file, argv, envp);
}
SHMTRACE_INTERPOSED int execvp(const char* file, char* const* argv) noexcept {
  return exec(real_execvpe, file, argv, environ);
}
SHMTRACE_INTERPOSED int fexecve(int fd, char* const* argv, char* const* envp) noexcept {
  return exec(real_fexecve, fd, argv, envp);
}
SHMTRACE_INTERPOSED int execveat(int directory, const char* path, char* const* argv, char* const* envp,
                                 int flags) noexcept {
  return exec(real_execveat, directory, path, argv, envp, flags);
}

#define SHMTRACE_EXEC_LIST(name, real, has_environment)                             \
  SHMTRACE_INTERPOSED int name(const char* path, const char* first, ...) noexcept { \
    va_list rest;                                                                   \
    va_start(rest, first);                                                          \
    const int result = exec_list(real, path, first, rest, has_environment);         \
    va_end(rest);                                                                   \
    return result;                                                                  \
  }
SHMTRACE_EXEC_LIST(execl, real_execve, false)
SHMTRACE_EXEC_LIST(execle, real_execve, true)
SHMTRACE_EXEC_LIST(execlp, real_execvpe, false)

SHMTRACE_INTERPOSED int dlclose(void* handle) noexcept { return close_module(handle, real_dlclose.get()); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// Nearly every shared object calls this as it is loaded, before its constructors. Wrapping dlopen instead
// would change who its caller is, and with that RUNPATH and $ORIGIN.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
SHMTRACE_INTERPOSED void __gmon_start__() {
  if (!watches_modules()) return;
  rescan_modules();
  if (shmtrace_preload_on_load != nullptr) shmtrace_preload_on_load();
  notify_patcher();
}

}  // namespace shmtrace::lib
