// Stands in front of C++'s operators new and delete. libstdc++'s call malloc and free, which record them, but
// an allocator such as jemalloc has its own that do not.
//
// They are defined by their mangled names, so that this library needs no libstdc++. An exception may pass
// through, so nothing here is left to undo after a `new`.

#include <cstdlib>

#include "lib/preload/allocations.h"
#include "lib/preload/next.h"

namespace shmtrace::lib {
namespace {

// A C program may have loaded C++ code with RTLD_LOCAL, where RTLD_NEXT does not look.
void* find_operator(const char* name) {
  const Muted muted;
  void* found = find_next(name);
  const int saved = errno;
  for (const int only_if_loaded : {RTLD_NOLOAD, 0}) {
    for (const char* library : {"libstdc++.so.6", "libc++.so.1"}) {
      if (found != nullptr) break;
      void* handle = dlopen(library, RTLD_LAZY | RTLD_LOCAL | only_if_loaded);
      found = handle != nullptr ? dlsym(handle, name) : nullptr;
      if (found == nullptr) dlerror();
    }
  }
  errno = saved;
  return found;
}

// For code with a C++ library of its own linked in, on a machine that has no shared one. Any operator can
// take these arguments.
void* plain_new(size_t size, size_t /*unused*/) {
  void* ptr = malloc(size != 0 ? size : 1);
  if (ptr == nullptr) abort();
  return ptr;
}

void* aligned_new(size_t size, size_t alignment) {
  void* ptr = aligned_alloc(alignment, size != 0 ? size : 1);
  if (ptr == nullptr) abort();
  return ptr;
}

// Every form takes at most three words, and one that takes fewer ignores the rest.
using New = void*(size_t, size_t, size_t);
using Delete = void(void*, size_t, size_t);

[[gnu::noinline]] void* traced_new(size_t size, size_t second, size_t third, const Next<New>& next) {
  const uint32_t recorded = allocating.recorded;
  void* ptr = next(size, second, third);
  if (allocating.recorded != recorded || allocating.muted) return ptr;
  ++allocating.recorded;
  const Caller from = caller();
  Backtrace backtrace;
  SHMTRACE_EVENT("malloc:new", ptr, size, SHMTRACE_STACK_FIELD(backtrace, from, shm::kMaxStackDepth));
  return ptr;
}

[[gnu::noinline]] void traced_delete(void* ptr, size_t second, size_t third, const Next<Delete>& next) {
  const void* outer = allocating.deleting;
  if (ptr != outer) record_free(ptr);
  allocating.deleting = ptr;
  next(ptr, second, third);
  allocating.deleting = outer;
}

}  // namespace

#define SHMTRACE_OPERATOR(symbol, Type, Result, First, marker, traced, fallback)    \
  namespace {                                                                       \
  Type first##symbol;                                                               \
  constinit Next<Type> next##symbol(first##symbol);                                 \
  Result first##symbol(First first, size_t second, size_t third) {                  \
    void* found = find_operator(#symbol);                                           \
    next##symbol.set(found != nullptr ? found : reinterpret_cast<void*>(fallback)); \
    return next##symbol(first, second, third);                                      \
  }                                                                                 \
  }                                                                                 \
  SHMTRACE_PRELOADED Result symbol(First first, size_t second, size_t third) {      \
    return SHMTRACE_MAY_BE_ON(marker) ? traced(first, second, third, next##symbol)  \
                                      : next##symbol(first, second, third);         \
  }

// Each is for an object and for an array.
#define SHMTRACE_NEW(arguments, fallback)                                                    \
  SHMTRACE_OPERATOR(_Znw##arguments, New, void*, size_t, "malloc:new", traced_new, fallback) \
  SHMTRACE_OPERATOR(_Zna##arguments, New, void*, size_t, "malloc:new", traced_new, fallback)
#define SHMTRACE_DELETE(arguments)                                                            \
  SHMTRACE_OPERATOR(_Zdl##arguments, Delete, void, void*, "malloc:free", traced_delete, free) \
  SHMTRACE_OPERATOR(_Zda##arguments, Delete, void, void*, "malloc:free", traced_delete, free)

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
SHMTRACE_NEW(m, plain_new)
SHMTRACE_NEW(mRKSt9nothrow_t, plain_new)
SHMTRACE_NEW(mSt11align_val_t, aligned_new)
SHMTRACE_NEW(mSt11align_val_tRKSt9nothrow_t, aligned_new)
SHMTRACE_DELETE(Pv)
SHMTRACE_DELETE(Pvm)
SHMTRACE_DELETE(PvRKSt9nothrow_t)
SHMTRACE_DELETE(PvSt11align_val_t)
SHMTRACE_DELETE(PvmSt11align_val_t)
SHMTRACE_DELETE(PvSt11align_val_tRKSt9nothrow_t)
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

}  // namespace shmtrace::lib
