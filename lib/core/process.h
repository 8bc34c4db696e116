// The runtime's state for the whole process.
#pragma once

#include "lib/core/lock.h"
#include "shm/control.h"
#include "shm/pool.h"
#include "shm/segment.h"

namespace shmtrace::lib {

// Sorts after the small variables, which then share a page. That saves page faults at start-up and in each
// fork child.
#define SHMTRACE_LARGE [[gnu::section(".bss.large")]]

struct WriterTable;

enum class Attachment : uint32_t { kUnknown = 0, kTracing, kUntraced };

/// Lies on a page that reads as zero in a child, even after a fork that ran no handlers. That is how such a
/// child finds out, and why it inherits no held lock.
struct ForkLocal {
  std::atomic<Attachment> attachment;
  std::atomic<WriterTable*> writers;
  std::atomic<uint64_t> no_writer_until_ns;
  std::atomic<uint64_t> opened_table[shm::kMaxRings];
  std::atomic<uint64_t> given_up_on_tables[shm::kMaxRings];  ///< The session that was waited for in vain.
  std::atomic<uint32_t> rescans;                             ///< Of modules, in progress.
  std::atomic<uint32_t> forks;                               ///< In progress.
  std::atomic<bool> had_one_thread;  ///< It is a fork child that has run the handlers.
  std::atomic<bool> realtime_is_prepared;
  LockWord attach_lock;
  LockWord catalogue_lock;
  LockWord state_lock;
};

struct Process {
  std::atomic<ForkLocal*> local;
  /// Valid while tracing(). A fork child maps its own segment at the same address, so that sites need not
  /// change.
  shm::Segment segment;
  shm::Control* control;
  shm::ClockKind clock;
  std::atomic<bool> control_is_narrow;  ///< Only shm::kNarrowView is mapped. See mapping.h.
  bool is_locked;                       ///< The segment's windows are narrow. Guarded by the attach lock.
  shm::Backing backing;
  shm::Pool pool;
};

extern constinit Process process [[gnu::visibility("hidden")]];

inline shm::ControlView control_view() {
  return process.control_is_narrow.load(std::memory_order_relaxed) ? shm::kNarrowView : shm::ControlView{};
}

inline ForkLocal& fork_local() { return *process.local.load(std::memory_order_relaxed); }

/// True if this process, and not just a parent, has made its segment. The acquires pair with the stores in
/// attach().
inline bool attached() {
  const ForkLocal* local = process.local.load(std::memory_order_acquire);
  return local != nullptr && local->attachment.load(std::memory_order_acquire) == Attachment::kTracing;
}

/// Whether any session has a ring in this process, which must be tracing().
bool has_ring();

}  // namespace shmtrace::lib
