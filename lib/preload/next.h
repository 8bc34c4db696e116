// Finds the definition that a preloaded function stands in front of.
#pragma once

#include <dlfcn.h>

#include <atomic>
#include <cerrno>

#define SHMTRACE_PRELOADED extern "C" [[gnu::visibility("default")]]

// Defined if `record --attach` loaded this library. The library then stands last in the search order, and
// must forward to the definition that the program has been using, which may be jemalloc's and not libc's.
extern "C" [[gnu::weak, gnu::visibility("default")]] void* shmtrace_attach_find(const char* name);

namespace shmtrace::lib {

/// The next definition of `name` in the loader's search order, or null. Sets neither errno nor dlerror().
inline void* find_next(const char* name) {
  const int saved = errno;
  void* found = shmtrace_attach_find != nullptr ? shmtrace_attach_find(name) : dlsym(RTLD_NEXT, name);
  // The first dlerror() takes the message, and the second frees it.
  if (found == nullptr && dlerror() != nullptr) dlerror();
  errno = saved;
  return found;
}

/// A pointer to the next definition. It starts at a stand-in that does the lookup, so a call needs no null
/// check.
template <class Function>
class Next {
 public:
  constexpr explicit Next(Function* stand_in) : function_(stand_in) {}

  /// The release pairs with the acquire in operator().
  void set(void* found) { function_.store(reinterpret_cast<Function*>(found), std::memory_order_release); }

  template <class... Args>
  [[gnu::always_inline]] auto operator()(Args&&... args) const {
    return function_.load(std::memory_order_acquire)(args...);
  }

 private:
  std::atomic<Function*> function_;
};

}  // namespace shmtrace::lib
