// Gives each thread a writer: a thread slot in the segment, and its private state for each ring.
#pragma once

#include "lib/core/process.h"
#include "shm/ring_writer.h"

namespace shmtrace::lib {

/// A route that no marker has, since it names a session but no ring.
inline constexpr shm::Route kNoRoute{uint64_t{1} << 16};
/// A payload of this size needs no room beyond Writer::cursor's limit.
inline constexpr uint32_t kSureRoom = 32;

/// A thread's private state for writing events. It reads as zero in a fork child, so there `route` matches no
/// marker that is on, and the first event takes the general path.
struct alignas(64) Writer {
  /// The stack_mark() of the event in progress, or 0. A signal handler that finds it set moves on to
  /// `nested`.
  std::atomic<uintptr_t> busy;
  shm::Route route;    ///< The served_route() of `cursor`, or kNoRoute.
  shm::Cursor cursor;  ///< That of one of `rings`, with a header and kSureRoom taken off its limit.
  uint64_t call_top;   ///< Of the last CallWindowRecord at `cursor`, or 0.
  shm::ThreadSlot* slot;
  Writer* nested;
  /// A second writer, for the entries that --min-duration holds back. One writer's times must not go back.
  Writer* delayed;
  uint32_t index;
  /// For a session that records the CPU, `cursor` has no window and this is the true one. So other sessions
  /// pay nothing for the test of `cpu`.
  uint64_t cpu_window;
  shm::CpuWatch cpu;

  /// The private side of the slot's call stack (call_stack.h).
  struct Calls {
    shm::CallFrame* frames;
    uint32_t capacity;
    uint32_t overflow;  ///< Open calls that there was no room for.
    // The settings of the only session, for the fast path.
    bool has_roots;
    uint8_t far_calls;   ///< Counts those outside the window, which moves when this wraps.
    uint32_t* level;     ///< Of its ring.
    uint64_t selected;   ///< CallRings, as one word, for a selected call; 0 if there are no filters.
    uint64_t shown;      ///< The same with `shown` set, for a call whose entry was written.
    uint64_t usual_key;  ///< ThisThread::calls_key while the level is less than `depth_limit`.
    uint64_t deep_key;   ///< ThisThread::calls_key once it is not.
    uint64_t route;
    uint32_t depth_limit;
    uint64_t min_ticks;

    uint64_t no_growth_until_ns;
    struct Ring {
      uint64_t session;
      uint32_t level;     ///< Frames that are selected,
      uint32_t unjudged;  ///< and that are unjudged.
      uint32_t tables_seen;
    } rings[shm::kMaxRings];
  } calls;

  shm::RingWriter rings[shm::kMaxRings];
  /// For the spans that no longer fit the slot: the rings that took each begin.
  uint8_t forgotten_rings[1024];

  [[gnu::always_inline]] void enter(uintptr_t mark) {
    busy.store(mark, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  /// False if the writer has been wiped by a fork, which a signal handler can make up to the last moment.
  [[gnu::always_inline]] bool enter_if_ours(uintptr_t mark) {
    enter(mark);
    if (slot != nullptr) return true;
    leave();
    return false;
  }
  [[gnu::always_inline]] void leave() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    busy.store(0, std::memory_order_relaxed);
  }
};

inline shm::RingPlace ring_place(const Writer& writer, unsigned ring, uint64_t session) {
  return {process.segment, process.pool, process.control->live_of(session), session, ring, writer.index};
}

/// The runtime's thread-local state. It is kept to a few words, since dlopen fails for a library that wants
/// much static TLS.
struct ThisThread {
  Writer* writer;  ///< Null during a vfork, which keeps the child off the fast path.
  Writer* writer_in_vfork;
  uint64_t calls_key;    ///< See call_stack.h.
  uint64_t verdict_key;  ///< The VerdictCache's key for the session of `calls_key`.
  /// Nonzero while --only is in use and no matching call is open. Or-ed into a Verdict, it hides plain
  /// functions.
  uint64_t outside_roots;
  int32_t vfork_tid;
  uint16_t vfork_depth;
  bool forking_in_event;
  bool setting_up_hooks;
};

extern constinit thread_local ThisThread this_thread
    [[gnu::tls_model("initial-exec"), gnu::visibility("hidden")]];

/// How deep the calling function's caller is on its stack.
[[gnu::always_inline]] inline uintptr_t stack_mark() {
  return reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa());
}

/// The calling thread's own writer, unless it has none or is inside an event.
[[gnu::always_inline]] inline Writer* idle_writer() {
  Writer* writer = this_thread.writer;
  if (writer == nullptr || writer->busy.load(std::memory_order_relaxed) != 0) [[unlikely]]
    return nullptr;
  return writer;
}

/// Enters the calling thread's first idle writer, making it if need be. Else returns null and sets `cause`.
Writer* enter_writer_slowly(uintptr_t mark, shm::LossCause& cause);

inline Writer* enter_writer(uintptr_t mark, shm::LossCause& cause) {
  Writer* writer = idle_writer();
  return writer != nullptr && writer->enter_if_ours(mark) ? writer : enter_writer_slowly(mark, cause);
}

/// Returns `writer.delayed`, making it if need be; null if there is no memory. The caller holds `writer`.
Writer* delayed_writer(Writer& writer);

/// Whether the caller is a signal handler that interrupted an event.
bool in_event(uintptr_t mark);
bool in_vfork_child();
int32_t current_tid();

/// Records the calling thread's name if it has changed. For when the thread is about to end.
void note_last_name();

/// Pays ahead of time for the pages that the calling thread's first event would otherwise wait for.
void prepare_first_event();

/// Delivers what the calling thread holds, and what threads that have ended do. Signals must be blocked.
void deliver_idle_sub_buffers();

/// The address space that is reserved for writers.
size_t writer_table_size();
/// Unmaps the writers for which the segment's window has no slots.
void trim_writer_table();

/// Thread exits are watched so that slots can be used again.
void start_watching_threads();
void stop_watching_threads();

void wipe_writers_on_fork(bool wipe);
/// Clears `this_thread`, in a fork child that is known to have just the calling thread.
void forget_writers();

}  // namespace shmtrace::lib
