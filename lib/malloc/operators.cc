// Stands in front of C++'s operators new and delete. libstdc++'s call malloc and free, which record them, but
// an allocator such as jemalloc has its own that do not.
//
// They are defined by their mangled names, so that this library needs no libstdc++. An exception may pass
// through, so nothing here is left to undo after a `new`.

#include <cstdlib>
#include <cstring>

#include "lib/malloc/allocations.h"
#include "lib/malloc/sampler.h"
#include "lib/preload/next.h"

namespace shmtrace::lib {
namespace {

// Every form of new and delete takes at most three word-sized arguments, so one type serves them all.
using New = void*(size_t, size_t, size_t);
using Delete = void(void*, size_t, size_t);

// A C program may load C++ code later, with RTLD_LOCAL, where RTLD_NEXT does not look. This is a last resort:
// it takes the loader's lock, and clears the text that dlerror() gave.
template <class Operator>
Operator* find_in_library(const char* name) {
  const Muted muted;
  for (const int only_if_loaded : {RTLD_NOLOAD, 0}) {
    for (const char* library : {"libstdc++.so.6", "libc++.so.1"}) {
      void* handle = dlopen(library, RTLD_LAZY | RTLD_LOCAL | only_if_loaded);
      if (void* found = handle != nullptr ? dlsym(handle, name) : nullptr)
        return reinterpret_cast<Operator*>(found);
      dlerror();
    }
  }
  return nullptr;
}

// Whether the executable has operators of its own, to which the library's other forms pass their calls.
constinit bool replaced = false;

// These two stand in while no library in the global scope has the operator. The C++ library is needed only to
// call the new-handler and to throw.
void* late_new(const char* name, size_t size, size_t second, size_t third) {
  const bool aligned = strstr(name, "align_val_t") != nullptr;
  const size_t some = size != 0 ? size : 1;
  if (void* ptr = replaced ? nullptr : aligned ? aligned_alloc(second, some) : malloc(some)) return ptr;
  New* real = find_in_library<New>(name);
  if (real == nullptr && strstr(name, "nothrow_t") == nullptr) abort();
  return real != nullptr ? real(size, second, third) : nullptr;
}

void late_delete(const char* name, void* ptr, size_t second, size_t third) {
  Delete* real = replaced ? find_in_library<Delete>(name) : nullptr;
  real != nullptr ? real(ptr, second, third) : free(ptr);
}

[[gnu::noinline]] void* traced_new(size_t size, size_t second, size_t third, const Next<New>& next) {
  const uint32_t recorded = allocating.recorded;
  void* ptr = next(size, second, third);
  if (allocating.recorded != recorded || allocating.muted) return ptr;
  ++allocating.recorded;
  const Caller from = caller();
  Backtrace backtrace;
  SHMTRACE_EVENT("malloc:new", ptr, size, SHMTRACE_STACK_FIELD(backtrace, from, shm::kMaxStackDepth));
  if (SHMTRACE_MAY_SAMPLE()) count_allocation(ptr, size, from);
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

// Each of these two applies X to the operator for an object and to the one for an array.
#define SHMTRACE_NEW(X, arguments) \
  X(_Znw##arguments, New, new, void*, size_t) X(_Zna##arguments, New, new, void*, size_t)
#define SHMTRACE_DELETE(X, arguments) \
  X(_Zdl##arguments, Delete, delete, void, void*) X(_Zda##arguments, Delete, delete, void, void*)
#define SHMTRACE_OPERATORS(X)                     \
  SHMTRACE_NEW(X, m)                              \
  SHMTRACE_NEW(X, mRKSt9nothrow_t)                \
  SHMTRACE_NEW(X, mSt11align_val_t)               \
  SHMTRACE_NEW(X, mSt11align_val_tRKSt9nothrow_t) \
  SHMTRACE_DELETE(X, Pv)                          \
  SHMTRACE_DELETE(X, Pvm)                         \
  SHMTRACE_DELETE(X, PvRKSt9nothrow_t)            \
  SHMTRACE_DELETE(X, PvSt11align_val_t)           \
  SHMTRACE_DELETE(X, PvmSt11align_val_t)          \
  SHMTRACE_DELETE(X, PvSt11align_val_tRKSt9nothrow_t)

#define SHMTRACE_IS_TRACED_New(size) SHMTRACE_MAY_RECORD("malloc:new")
#define SHMTRACE_IS_TRACED_Delete(ptr) SHMTRACE_MAY_RECORD_FREE(ptr)

#define SHMTRACE_DEFINE(symbol, Type, verb, Result, First)                                      \
  namespace {                                                                                   \
  Type first##symbol;                                                                           \
  constinit Next<Type> next##symbol(first##symbol);                                             \
  Result late##symbol(First first, size_t second, size_t third) {                               \
    return late_##verb(#symbol, first, second, third);                                          \
  }                                                                                             \
  Result first##symbol(First first, size_t second, size_t third) {                              \
    look_up_operators();                                                                        \
    return next##symbol(first, second, third);                                                  \
  }                                                                                             \
  }                                                                                             \
  SHMTRACE_PRELOADED Result symbol(First first, size_t second, size_t third) {                  \
    return SHMTRACE_IS_TRACED_##Type(first) ? traced_##verb(first, second, third, next##symbol) \
                                            : next##symbol(first, second, third);               \
  }

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
SHMTRACE_OPERATORS(SHMTRACE_DEFINE)
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

void look_up_operators() {
  const Muted muted;
  Dl_info ours{};
  Dl_info in_use{};
  replaced = dladdr(&replaced, &ours) != 0 && dladdr(dlsym(RTLD_DEFAULT, "_Znwm"), &in_use) != 0 &&
             in_use.dli_fbase != ours.dli_fbase;
  const bool has_operators = find_next("_Znwm") != nullptr;
#define SHMTRACE_FIND(symbol, ...)                                  \
  if (void* found = has_operators ? find_next(#symbol) : nullptr) { \
    next##symbol.set(found);                                        \
  } else {                                                          \
    next##symbol.set(reinterpret_cast<void*>(late##symbol));        \
  }
  SHMTRACE_OPERATORS(SHMTRACE_FIND)
}

}  // namespace shmtrace::lib
