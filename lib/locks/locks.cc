// Stands in front of pthread's mutexes, read-write locks and condition waits. docs/resources.md lists the
// markers.
//
// A lock is tried first, so that only one that is contended makes a span. An acquisition is recorded after
// the call and a release before it, so two holders never seem to overlap.

#include <linux/futex.h>
#include <pthread.h>

#include "lib/preload/next.h"
#include "lib/preload/stack_marker.h"

namespace shmtrace::lib {
namespace {

using Mutex = pthread_mutex_t;
using RwLock = pthread_rwlock_t;
using Condition = pthread_cond_t;
using Time = const timespec;

// Frames in the stack of each acquisition: few, but enough to see past std::lock_guard in an unoptimised
// build.
constexpr size_t kHolderDepth = 6;

constinit thread_local bool looking_up [[gnu::tls_model("initial-exec")]] = false;

// An allocator that dlsym calls may lock. That can only happen before there are threads, since the
// constructor looks everything up, so those locks need not be taken.
void look_up_all();

#define SHMTRACE_FUNCTIONS(X)                      \
  X(mutex_lock, Mutex*)                            \
  X(mutex_trylock, Mutex*)                         \
  X(mutex_timedlock, Mutex*, Time*)                \
  X(mutex_clocklock, Mutex*, clockid_t, Time*)     \
  X(mutex_unlock, Mutex*)                          \
  X(rwlock_rdlock, RwLock*)                        \
  X(rwlock_tryrdlock, RwLock*)                     \
  X(rwlock_timedrdlock, RwLock*, Time*)            \
  X(rwlock_clockrdlock, RwLock*, clockid_t, Time*) \
  X(rwlock_wrlock, RwLock*)                        \
  X(rwlock_trywrlock, RwLock*)                     \
  X(rwlock_timedwrlock, RwLock*, Time*)            \
  X(rwlock_clockwrlock, RwLock*, clockid_t, Time*) \
  X(rwlock_unlock, RwLock*)                        \
  X(cond_wait, Condition*, Mutex*)                 \
  X(cond_timedwait, Condition*, Mutex*, Time*)     \
  X(cond_clockwait, Condition*, Mutex*, clockid_t, Time*)

template <auto& kNext, class... Args>
int first_call(Args... args) {
  if (looking_up) return 0;
  look_up_all();
  return kNext(args...);
}

#define SHMTRACE_DEFINE_NEXT(name, ...)      \
  extern Next<int(__VA_ARGS__)> next_##name; \
  constinit Next<int(__VA_ARGS__)> next_##name(first_call<next_##name, __VA_ARGS__>);
SHMTRACE_FUNCTIONS(SHMTRACE_DEFINE_NEXT)

// All functions are looked up before any pointer is set, so that a lock and its unlock are both skipped or
// both made.
[[gnu::constructor(102)]] void look_up_all() {
  looking_up = true;
#define SHMTRACE_FIND(name, ...) void* found_##name = find_next("pthread_" #name);
  SHMTRACE_FUNCTIONS(SHMTRACE_FIND)
#ifdef __x86_64__
  // Before glibc 2.36, dlsym gives the oldest version of these two.
  if (found_cond_wait == dlvsym(RTLD_NEXT, "pthread_cond_wait", "GLIBC_2.2.5")) {
    found_cond_wait = dlvsym(RTLD_NEXT, "pthread_cond_wait", "GLIBC_2.3.2");
    found_cond_timedwait = dlvsym(RTLD_NEXT, "pthread_cond_timedwait", "GLIBC_2.3.2");
  }
#endif
#define SHMTRACE_SET(name, ...) next_##name.set(found_##name);
  SHMTRACE_FUNCTIONS(SHMTRACE_SET)
  looking_up = false;
}

// A robust mutex is held even though its last owner died.
bool is_held(int result) { return result == 0 || result == EOWNERDEAD; }

[[gnu::noinline]] void record_acquire(const void* lock, bool shared, const Caller& from) {
  Backtrace backtrace;
  SHMTRACE_EVENT("lock:acquire", lock, shared, SHMTRACE_STACK_FIELD(backtrace, from, kHolderDepth));
}

[[gnu::noinline]] void begin_wait(const void* lock, const Caller& from) {
  Backtrace backtrace;
  SHMTRACE_BEGIN("lock:wait", lock, SHMTRACE_STACK_FIELD(backtrace, from, shm::kMaxStackDepth));
}

[[gnu::noinline]] void begin_condition_wait(const void* lock, const Caller& from) {
  Backtrace backtrace;
  SHMTRACE_BEGIN("lock:cond_wait", lock, SHMTRACE_STACK_FIELD(backtrace, from, shm::kMaxStackDepth));
}

void record_release(const void* lock) { SHMTRACE_EVENT("lock:release", lock); }

bool is_on() { return SHMTRACE_MAY_BE_ON("lock:acquire") || SHMTRACE_MAY_BE_ON("lock:wait"); }

// False if a trylock could succeed where the real call fails. glibc refuses a bad clock even when the lock is
// free, and for a read-write lock a bad time too.
bool can_try() { return true; }
bool can_try(Time* until) {
  return until != nullptr && until->tv_nsec >= 0 && until->tv_nsec < 1'000'000'000;
}
bool can_try(clockid_t clock, Time* until) {
  return (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) && can_try(until);
}

// glibc's trylock leaves a robust mutex locked when it finds it beyond recovery. So for a robust mutex
// we read the owner instead of trying it. The loads are relaxed: they only decide whether to record a wait.
bool is_robust(const Mutex* mutex) {
  constexpr int kRobustKind = 16;  // glibc's private PTHREAD_MUTEX_ROBUST_NORMAL_NP.
  return (__atomic_load_n(&mutex->__data.__kind, __ATOMIC_RELAXED) & kRobustKind) != 0;
}
bool is_robust(const RwLock* /*lock*/) { return false; }
bool has_owner(const Mutex* mutex) {
  return (__atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED) & FUTEX_TID_MASK) != 0;
}
bool has_owner(const RwLock* /*lock*/) { return true; }

template <auto& kNext, auto& kTry, bool kShared, class Lock, class... Limit>
[[gnu::noinline]] int traced_acquire(Lock* lock, Limit... limit) {
  const Caller from = caller();
  const bool tries = can_try(limit...) && !is_robust(lock);
  int result = tries ? kTry(lock) : EBUSY;
  if (!is_held(result)) {
    const bool waits = tries || has_owner(lock);
    if (waits) begin_wait(lock, from);
    result = kNext(lock, limit...);
    if (waits) SHMTRACE_END("lock:wait");
  }
  if (is_held(result)) record_acquire(lock, kShared, from);
  return result;
}

template <auto& kTry, bool kShared, class Lock>
[[gnu::noinline]] int traced_try(Lock* lock) {
  const int result = kTry(lock);
  if (is_held(result)) record_acquire(lock, kShared, caller());
  return result;
}

// A thread that is cancelled here leaves its span open.
template <auto& kNext, class... Limit>
[[gnu::noinline]] int traced_wait(Condition* condition, Mutex* mutex, Limit... limit) {
  const Caller from = caller();
  record_release(mutex);
  begin_condition_wait(condition, from);
  const int result = kNext(condition, mutex, limit...);
  SHMTRACE_END("lock:cond_wait");
  if (result != EPERM && result != ENOTRECOVERABLE) record_acquire(mutex, false, from);
  return result;
}

template <auto& kNext, auto& kTry, bool kShared, class... Args>
[[gnu::always_inline]] inline int acquire(Args... args) {
  return is_on() ? traced_acquire<kNext, kTry, kShared>(args...) : kNext(args...);
}

template <auto& kTry, bool kShared, class Lock>
[[gnu::always_inline]] inline int attempt(Lock* lock) {
  return SHMTRACE_MAY_BE_ON("lock:acquire") ? traced_try<kTry, kShared>(lock) : kTry(lock);
}

template <auto& kNext, class Lock>
[[gnu::always_inline]] inline int release(Lock* lock) {
  if (SHMTRACE_MAY_BE_ON("lock:release")) record_release(lock);
  return kNext(lock);
}

template <auto& kNext, class... Args>
[[gnu::always_inline]] inline int wait(Args... args) {
  const bool on = is_on() || SHMTRACE_MAY_BE_ON("lock:cond_wait") || SHMTRACE_MAY_BE_ON("lock:release");
  return on ? traced_wait<kNext>(args...) : kNext(args...);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#define SHMTRACE_LOCK(Lock, lock, trylock, timedlock, clocklock, shared)                        \
  SHMTRACE_PRELOADED int pthread_##lock(Lock* it) noexcept {                                    \
    return acquire<next_##lock, next_##trylock, shared>(it);                                    \
  }                                                                                             \
  SHMTRACE_PRELOADED int pthread_##trylock(Lock* it) noexcept {                                 \
    return attempt<next_##trylock, shared>(it);                                                 \
  }                                                                                             \
  SHMTRACE_PRELOADED int pthread_##timedlock(Lock* it, Time* until) noexcept {                  \
    return acquire<next_##timedlock, next_##trylock, shared>(it, until);                        \
  }                                                                                             \
  SHMTRACE_PRELOADED int pthread_##clocklock(Lock* it, clockid_t clock, Time* until) noexcept { \
    return acquire<next_##clocklock, next_##trylock, shared>(it, clock, until);                 \
  }

SHMTRACE_LOCK(Mutex, mutex_lock, mutex_trylock, mutex_timedlock, mutex_clocklock, false)
SHMTRACE_LOCK(RwLock, rwlock_rdlock, rwlock_tryrdlock, rwlock_timedrdlock, rwlock_clockrdlock, true)
SHMTRACE_LOCK(RwLock, rwlock_wrlock, rwlock_trywrlock, rwlock_timedwrlock, rwlock_clockwrlock, false)

SHMTRACE_PRELOADED int pthread_mutex_unlock(Mutex* mutex) noexcept {
  return release<next_mutex_unlock>(mutex);
}
SHMTRACE_PRELOADED int pthread_rwlock_unlock(RwLock* lock) noexcept {
  return release<next_rwlock_unlock>(lock);
}

SHMTRACE_PRELOADED int pthread_cond_wait(Condition* condition, Mutex* mutex) {
  return wait<next_cond_wait>(condition, mutex);
}
SHMTRACE_PRELOADED int pthread_cond_timedwait(Condition* condition, Mutex* mutex, Time* until) {
  return wait<next_cond_timedwait>(condition, mutex, until);
}
SHMTRACE_PRELOADED int pthread_cond_clockwait(Condition* condition, Mutex* mutex, clockid_t clock,
                                              Time* until) {
  return wait<next_cond_clockwait>(condition, mutex, clock, until);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace shmtrace::lib
