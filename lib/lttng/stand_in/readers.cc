// Gives each thread a Reader, and waits for readers.
#include "lib/lttng/stand_in/readers.h"

#include <linux/membarrier.h>
#include <pthread.h>
#include <urcu/arch.h>

#include "lib/lttng/stand_in/support.h"
#include "shm/system.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak, gnu::visibility("default")]] int __cxa_thread_atexit_impl(void (*)(void*), void*,
                                                                                  void*);
extern "C" [[gnu::visibility("hidden")]] void* __dso_handle;
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace shmtrace::stand_in {

struct alignas(CAA_CACHE_LINE_SIZE) GracePeriod {
  std::atomic<unsigned long> counter;  ///< What an outermost tracepoint stores in Reader::counter.
};

extern "C" {
[[gnu::visibility("default")]] constinit GracePeriod lttng_ust_urcu_gp{1};
[[gnu::visibility("default")]] constinit int lttng_ust_urcu_has_sys_membarrier = 0;
constinit thread_local Reader* lttng_ust_urcu_reader [[gnu::tls_model("initial-exec")]] = nullptr;
}

namespace {

constexpr unsigned long kPhase = 1UL << 32;
constexpr unsigned long kNesting = kPhase - 1;

constinit std::atomic<Reader*> readers{nullptr};
constinit std::atomic<bool> registry_is_locked{false};
constinit pthread_key_t exit_key = 0;
constinit bool has_exit_key = false;
constinit std::atomic<bool> is_exiting{false};
constinit int pauses_left_at_exit = 5000;  // Guarded by the RegistryLock.
// For the threads that there is no memory for. Nobody waits for it.
constinit Reader spare_reader{.counter = 0, .next = nullptr, .is_taken = true, .drafts = {nullptr, true}};

void pause_briefly() {
  const timespec pause{0, 100'000};
  shm::sys(SYS_nanosleep, &pause, nullptr);
}

void release(Reader& reader) {
  reader.counter.store(0);
  reader.drafts.is_busy = false;
  reader.is_taken.store(false);
}

void release_own_reader(void* reader) {
  lttng_ust_urcu_reader = nullptr;
  release(*static_cast<Reader*>(reader));
}

void forget_other_threads() {
  registry_is_locked.store(false);
  for (Reader* reader = readers.load(); reader != nullptr; reader = reader->next) {
    if (reader != lttng_ust_urcu_reader) release(*reader);
  }
}

Reader* take_reader() {
  for (Reader* reader = readers.load(); reader != nullptr; reader = reader->next) {
    if (!reader->is_taken.load(std::memory_order_relaxed) && !reader->is_taken.exchange(true)) return reader;
  }
  auto* made = static_cast<Reader*>(allocate(sizeof(Reader)));
  if (made == nullptr) return &spare_reader;
  made->is_taken.store(true);
  made->next = readers.load();
  while (!readers.compare_exchange_weak(made->next, made)) {
  }
  return made;
}

// With membarrier, synchronize() runs the readers' barriers for them.
[[gnu::always_inline]] inline void reader_barrier() {
  if (lttng_ust_urcu_has_sys_membarrier == 0) [[unlikely]]
    shm::full_fence();
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

void barrier_in_every_thread() {
  shm::full_fence();
  if (lttng_ust_urcu_has_sys_membarrier != 0) shm::sys(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0);
}

[[gnu::constructor]] void prepare_readers() {
  has_exit_key = pthread_key_create(&exit_key, release_own_reader) == 0;
  pthread_atfork(nullptr, nullptr, forget_other_threads);
  // Of all that exit() runs, only its thread's destructors are sure to come before those of the providers.
  if (__cxa_thread_atexit_impl != nullptr && shm::sys(SYS_gettid) == shm::sys(SYS_getpid))
    __cxa_thread_atexit_impl([](void*) { is_exiting.store(true); }, nullptr, &__dso_handle);
  lttng_ust_urcu_has_sys_membarrier =
      shm::sys(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0) == 0;
}

[[gnu::noinline]] void take_own_reader() {
  const shm::SignalBlock signals;
  if (lttng_ust_urcu_reader != nullptr) return;
  Reader* reader = lttng_ust_urcu_reader = take_reader();
  if (has_exit_key && reader != &spare_reader) pthread_setspecific(exit_key, reader);
}

[[gnu::always_inline]] inline void enter() {
  if (lttng_ust_urcu_reader == nullptr) [[unlikely]]
    take_own_reader();
  std::atomic<unsigned long>& counter = lttng_ust_urcu_reader->counter;
  const unsigned long before = counter.load(std::memory_order_relaxed);
  if ((before & kNesting) != 0) [[unlikely]]
    return counter.store(before + 1, std::memory_order_relaxed);
  counter.store(lttng_ust_urcu_gp.counter.load(std::memory_order_relaxed), std::memory_order_relaxed);
  reader_barrier();
}

[[gnu::always_inline]] inline void leave() {
  reader_barrier();
  std::atomic<unsigned long>& counter = lttng_ust_urcu_reader->counter;
  counter.store(counter.load(std::memory_order_relaxed) - 1, std::memory_order_relaxed);
}

}  // namespace

RegistryLock::RegistryLock() {
  while (registry_is_locked.exchange(true)) pause_briefly();
}

RegistryLock::~RegistryLock() { registry_is_locked.store(false); }

// One change of phase is not enough: a thread may have read the phase long ago, and store it only now.
bool synchronize() {
  barrier_in_every_thread();
  for (int round = 0; round < 2; ++round) {
    const unsigned long phase = (lttng_ust_urcu_gp.counter.fetch_xor(kPhase) ^ kPhase) & kPhase;
    for (const Reader* reader = readers.load(); reader != nullptr; reader = reader->next) {
      const auto is_behind = [&] {
        const unsigned long counter = reader->counter.load();
        return (counter & kNesting) != 0 && (counter & kPhase) != phase;
      };
      // The caller is in a tracepoint if it is a signal handler that calls exit().
      while (reader != lttng_ust_urcu_reader && is_behind()) {
        // A thread never leaves if a signal handler has jumped out of its tracepoint, or has parked it there.
        if (is_exiting.load() && --pauses_left_at_exit < 0) return false;
        pause_briefly();
      }
    }
  }
  barrier_in_every_thread();
  return true;
}

SHMTRACE_EXPORT void lttng_ust_tp_rcu_read_lock() { enter(); }
SHMTRACE_EXPORT void lttng_ust_tp_rcu_read_unlock() { leave(); }
SHMTRACE_EXPORT void* lttng_ust_tp_rcu_dereference_sym(void* pointer) { return pointer; }

SHMTRACE_EXPORT void lttng_ust_urcu_read_lock() { enter(); }
SHMTRACE_EXPORT void lttng_ust_urcu_read_unlock() { leave(); }
SHMTRACE_EXPORT void* lttng_ust_rcu_dereference_sym(void* pointer) { return pointer; }
SHMTRACE_EXPORT int lttng_ust_urcu_read_ongoing() {
  return lttng_ust_urcu_reader != nullptr && (lttng_ust_urcu_reader->counter.load() & kNesting) != 0;
}
SHMTRACE_EXPORT void* lttng_ust_rcu_xchg_pointer_sym(void** place, void* pointer) {
  return __atomic_exchange_n(place, pointer, __ATOMIC_SEQ_CST);
}
SHMTRACE_EXPORT void* lttng_ust_rcu_set_pointer_sym(void** place, void* pointer) {
  __atomic_store_n(place, pointer, __ATOMIC_RELEASE);
  return pointer;
}
SHMTRACE_EXPORT void* lttng_ust_rcu_cmpxchg_pointer_sym(void** place, void* old, void* pointer) {
  return __sync_val_compare_and_swap(place, old, pointer);
}
SHMTRACE_EXPORT void lttng_ust_urcu_register() { take_own_reader(); }
SHMTRACE_EXPORT void lttng_ust_urcu_register_thread() { take_own_reader(); }
SHMTRACE_EXPORT void lttng_ust_init_thread() { take_own_reader(); }

SHMTRACE_EXPORT void lttng_ust_urcu_synchronize_rcu() {
  const RegistryLock lock;
  synchronize();
}

}  // namespace shmtrace::stand_in
