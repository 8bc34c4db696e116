// Stands in front of the malloc family, whichever library provides it.
//
// An allocation is recorded after the call and a release before it. So when one thread gets the block that
// another has given up, their events are in that order.

#include <malloc.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "lib/malloc/allocations.h"
#include "lib/malloc/sampler.h"
#include "lib/preload/next.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_init();

namespace shmtrace::lib {

constinit thread_local AllocatingThread allocating [[gnu::tls_model("initial-exec")]] = {};

namespace {

constinit thread_local bool looking_up [[gnu::tls_model("initial-exec")]] = false;

void look_up_all();

// dlsym may allocate, if another library stands in front of it or the lookup fails. Those few blocks come
// from here, and are never given back.
class EarlyHeap {
 public:
  void* allocate(size_t size, size_t alignment = 16) {
    if (size > sizeof bytes_ || alignment > sizeof bytes_) return nullptr;
    const size_t room = size + std::max<size_t>(alignment, 1);
    const size_t start = used_.fetch_add(room);
    if (start + room > sizeof bytes_) return nullptr;
    return bytes_ + start + (room - size - reinterpret_cast<uintptr_t>(bytes_ + start) % (room - size));
  }
  bool holds(const void* ptr) const {
    return reinterpret_cast<uintptr_t>(ptr) - reinterpret_cast<uintptr_t>(bytes_) < sizeof bytes_;
  }

  // For realloc. We do not know the old block's size, so this may also copy what follows it.
  void* move(void* to, const void* from, size_t size) const {
    const auto left = static_cast<size_t>(std::end(bytes_) - static_cast<const char*>(from));
    return to != nullptr && from != nullptr ? memmove(to, from, std::min(size, left)) : to;
  }

 private:
  std::atomic<size_t> used_{0};
  char bytes_[32768] = {};
};

constinit EarlyHeap early;

// Defines next_NAME, and the stand-in that it starts with. `while_looking_up` serves dlsym's own calls.
#define SHMTRACE_NEXT(name, Result, parameters, arguments, while_looking_up) \
  Result first_##name parameters;                                            \
  constinit Next<Result parameters> next_##name(first_##name);               \
  Result first_##name parameters {                                           \
    if (looking_up) return while_looking_up;                                 \
    look_up_all();                                                           \
    return next_##name arguments;                                            \
  }

SHMTRACE_NEXT(malloc, void*, (size_t size), (size), early.allocate(size))
SHMTRACE_NEXT(calloc, void*, (size_t count, size_t size), (count, size), early.allocate(count* size))
SHMTRACE_NEXT(realloc, void*, (void* old, size_t size), (old, size),
              early.move(early.allocate(size), old, size))
SHMTRACE_NEXT(free, void, (void* ptr), (ptr), void())
SHMTRACE_NEXT(memalign, void*, (size_t alignment, size_t size), (alignment, size),
              early.allocate(size, alignment))
SHMTRACE_NEXT(aligned_alloc, void*, (size_t alignment, size_t size), (alignment, size),
              early.allocate(size, alignment))
SHMTRACE_NEXT(posix_memalign, int, (void** out, size_t alignment, size_t size), (out, alignment, size),
              (*out = early.allocate(size, alignment)) != nullptr ? 0 : ENOMEM)
SHMTRACE_NEXT(valloc, void*, (size_t size), (size), early.allocate(size, 4096))
SHMTRACE_NEXT(pvalloc, void*, (size_t size), (size), early.allocate((size + 4095) / 4096 * 4096, 4096))

// libc defines all of these, so no lookup fails.
void look_up_all() {
  const Muted muted;
  looking_up = true;
  next_malloc.set(find_next("malloc"));
  next_calloc.set(find_next("calloc"));
  next_realloc.set(find_next("realloc"));
  next_free.set(find_next("free"));
  next_memalign.set(find_next("memalign"));
  next_aligned_alloc.set(find_next("aligned_alloc"));
  next_posix_memalign.set(find_next("posix_memalign"));
  next_valloc.set(find_next("valloc"));
  next_pvalloc.set(find_next("pvalloc"));
  looking_up = false;
}

// The sample comes second, so that a reader who gets both knows by then to ignore it.
#define SHMTRACE_ALLOCATED(name, ...)                                                            \
  ++allocating.recorded;                                                                         \
  Backtrace backtrace;                                                                           \
  SHMTRACE_EVENT(name, __VA_ARGS__, SHMTRACE_STACK_FIELD(backtrace, from, shm::kMaxStackDepth)); \
  if (SHMTRACE_MAY_SAMPLE()) count_allocation(ptr, size, from)

// Each public function tail-calls one of these when its marker is on, so caller() still gives the program's
// frame.

[[gnu::noinline]] void* traced_malloc(size_t size) {
  if (allocating.muted) return next_malloc(size);
  const Muted muted;
  const Caller from = caller();
  void* ptr = next_malloc(size);
  SHMTRACE_ALLOCATED("malloc:malloc", ptr, size);
  return ptr;
}

[[gnu::noinline]] void* traced_calloc(size_t count, size_t each) {
  if (allocating.muted) return next_calloc(count, each);
  const Muted muted;
  const Caller from = caller();
  void* ptr = next_calloc(count, each);
  size_t size = 0;
  if (__builtin_mul_overflow(count, each, &size)) size = SIZE_MAX;
  SHMTRACE_ALLOCATED("malloc:calloc", ptr, size);
  return ptr;
}

[[gnu::noinline]] void* traced_realloc(void* old, size_t size) {
  if (allocating.muted) return next_realloc(old, size);
  const Muted muted;
  const Caller from = caller();
  if (old != nullptr) SHMTRACE_EVENT("malloc:realloc_start", SHMTRACE_FIELD(ptr, old));
  const bool was_sampled = sampled_blocks.may_hold(old) && release_sample(old);
  void* ptr = next_realloc(old, size);
  if (was_sampled && ptr == nullptr && size != 0) keep_sample(old);
  SHMTRACE_ALLOCATED("malloc:realloc", ptr, size, old);
  return ptr;
}

template <class Allocate>
[[gnu::always_inline]] inline void* aligned(size_t size, Allocate allocate) {
  if (!SHMTRACE_MAY_RECORD("malloc:aligned") || allocating.muted) return allocate();
  const Muted muted;
  const Caller from = caller();
  void* ptr = allocate();
  SHMTRACE_ALLOCATED("malloc:aligned", ptr, size);
  return ptr;
}

[[gnu::noinline]] void traced_free(void* ptr) {
  if (ptr != allocating.deleting) record_free(ptr);
  next_free(ptr);
}

// The library is linked to be initialised first, and this comes before the constructor that lists its
// markers. So the modules are known before the first allocation, and what the runtime allocates as it starts
// is left out.
void start() {
  const Muted muted;
  look_up_all();
  // We run even before ThreadSanitizer's start-up, and a lookup that fails calls its malloc.
  if (__tsan_init != nullptr) __tsan_init();
  look_up_operators();
  shmtrace_register_module(__start_shmtrace_sites, __stop_shmtrace_sites);
}
[[gnu::used, gnu::section(".init_array.00100")]] void (*const kStartEntry)() = start;

}  // namespace

void record_free(const void* ptr) {
  if (ptr == nullptr || allocating.muted) return;
  SHMTRACE_EVENT("malloc:free", ptr);
  if (sampled_blocks.may_hold(ptr)) release_sample(ptr);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
SHMTRACE_PRELOADED void* malloc(size_t size) noexcept {
  return SHMTRACE_MAY_RECORD("malloc:malloc") ? traced_malloc(size) : next_malloc(size);
}

SHMTRACE_PRELOADED void* calloc(size_t count, size_t size) noexcept {
  return SHMTRACE_MAY_RECORD("malloc:calloc") ? traced_calloc(count, size) : next_calloc(count, size);
}

SHMTRACE_PRELOADED void* realloc(void* old, size_t size) noexcept {
  if (early.holds(old)) [[unlikely]]
    return early.move(malloc(size), old, size);
  const bool is_traced = SHMTRACE_MAY_RECORD("malloc:realloc") || sampled_blocks.may_hold(old);
  return is_traced ? traced_realloc(old, size) : next_realloc(old, size);
}

SHMTRACE_PRELOADED void* reallocarray(void* old, size_t count, size_t each) noexcept {
  size_t size = 0;
  if (!__builtin_mul_overflow(count, each, &size)) return realloc(old, size);
  errno = ENOMEM;
  return nullptr;
}

SHMTRACE_PRELOADED void free(void* ptr) noexcept {
  if (early.holds(ptr)) [[unlikely]]
    return;
  SHMTRACE_MAY_RECORD_FREE(ptr) ? traced_free(ptr) : next_free(ptr);
}

SHMTRACE_PRELOADED void* memalign(size_t alignment, size_t size) noexcept {
  return aligned(size, [&] { return next_memalign(alignment, size); });
}

SHMTRACE_PRELOADED void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return aligned(size, [&] { return next_aligned_alloc(alignment, size); });
}

SHMTRACE_PRELOADED int posix_memalign(void** out, size_t alignment, size_t size) noexcept {
  int error = 0;
  aligned(size, [&] { return (error = next_posix_memalign(out, alignment, size)) == 0 ? *out : nullptr; });
  return error;
}

SHMTRACE_PRELOADED void* valloc(size_t size) noexcept {
  return aligned(size, [&] { return next_valloc(size); });
}

SHMTRACE_PRELOADED void* pvalloc(size_t size) noexcept {
  return aligned(size, [&] { return next_pvalloc(size); });
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace shmtrace::lib
