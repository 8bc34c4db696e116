// Finds the definition that a preloaded function stands in front of.
#pragma once

#include <dlfcn.h>

#include <atomic>
#include <cerrno>

#define SHMTRACE_PRELOADED extern "C" [[gnu::visibility("default")]]

namespace shmtrace::lib {

/// Null if there is none.
inline void* find_next(const char* name) {
  const int saved = errno;
  void* found = dlsym(RTLD_NEXT, name);
  // The second call frees the text that the first gave.
  if (found == nullptr && dlerror() != nullptr) dlerror();
  errno = saved;
  return found;
}

/// Starts as a stand-in that looks the function up, so that a call needs no test.
template <class Function>
class Next {
 public:
  constexpr explicit Next(Function* stand_in) : function_(stand_in) {}

  void set(void* found) { function_.store(reinterpret_cast<Function*>(found), std::memory_order_release); }

  template <class... Args>
  [[gnu::always_inline]] auto operator()(Args&&... args) const {
    return function_.load(std::memory_order_acquire)(args...);
  }

 private:
  std::atomic<Function*> function_;
};

}  // namespace shmtrace::lib
