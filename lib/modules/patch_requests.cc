// The process's side of shm/patch_mailbox.h.
#include "lib/modules/patch_requests.h"

#include "lib/core/attach.h"
#include "lib/core/parts.h"
#include "lib/core/patch_support.h"
#include "lib/core/process.h"
#include "lib/modules/modules.h"

namespace shmtrace::lib {
namespace {

using shm::PatchMailbox;

constinit std::atomic<void (*)()> patcher{nullptr};

// The loader runs one initialiser at a time, so these need no lock.
constinit uint64_t asked_in_segment = 0;
constinit uint64_t asked_at_change = 0;
// A late answer would patch modules that have begun to run, so a session that once failed to answer is not
// asked again.
constinit uint64_t silent_session = 0;

PatchMailbox& mailbox() { return process.segment.header().patches; }

// Waits for as long as the session's collector shows signs of life.
bool await_state(PatchMailbox::State wanted, uint64_t session) {
  shm::SessionLive& live = process.control->live_of(session);
  uint64_t heartbeat = 0;
  for (uint64_t deadline = 0;;) {
    const uint32_t state = mailbox().state.load();
    if (state == wanted) return true;
    const uint64_t now = shm::monotonic_ns();
    if (std::exchange(heartbeat, live.heartbeat.load()) != heartbeat || deadline == 0)
      deadline = now + shm::kHeartbeatTimeout;
    if (now >= deadline || live.abandoned.load() != 0 || process.segment.ring_of(session) == shm::kMaxRings) {
      silent_session = session;
      return false;
    }
    live.ring_doorbell(true);
    shm::futex_wait(mailbox().state, state, 10 * shm::kMillisecond);
  }
}

}  // namespace

void notify_patcher() {
  if (const auto on_load = patcher.load()) on_load();
}

extern "C" SHMTRACE_I_API void shmtrace_patched_watch(void (*on_load)()) { patcher.store(on_load); }

extern "C" SHMTRACE_I_API bool shmtrace_patched_ask(uint64_t session, bool has_threads) {
  start_runtime();
  if (!watches_modules() || !tracing()) return false;
  rescan_modules();
  if (session == 0 || session == silent_session || !control_view().has_session(session)) return false;
  const shm::SegmentHeader& header = process.segment.header();
  const unsigned ring = process.segment.ring_of(session);
  if (ring == shm::kMaxRings ||
      (asked_in_segment == header.id && asked_at_change == header.module_changes.load()))
    return false;
  asked_in_segment = header.id;
  asked_at_change = header.module_changes.load();

  if (!await_state(PatchMailbox::kIdle, session)) return false;
  mailbox().ring.store(static_cast<uint16_t>(ring));
  mailbox().has_threads.store(has_threads ? 1 : 0);
  mailbox().state.store(PatchMailbox::kAsked);
  if (await_state(PatchMailbox::kAnswered, session)) return true;
  mailbox().state.store(PatchMailbox::kIdle);
  return false;
}

extern "C" SHMTRACE_I_API char* shmtrace_patched_plans(uint64_t* size) {
  if (!tracing() || mailbox().state.load() != PatchMailbox::kAnswered) return nullptr;
  const uint64_t offset = mailbox().plans.load();
  *size = mailbox().plans_size.load();
  const shm::Range data = process.backing.window(shm::Part::kData);
  const bool is_there = *size != 0 && offset % 8 == 0 && offset >= data.begin && offset + *size <= data.end &&
                        process.backing.back(offset, *size);
  return is_there ? process.segment.base() + offset : nullptr;
}

extern "C" SHMTRACE_I_API void shmtrace_patched_applied(uint64_t session) {
  if (!tracing() || mailbox().state.load() != PatchMailbox::kAnswered) return;
  if (mailbox().plans_size.load() == 0) return mailbox().state.store(PatchMailbox::kIdle);
  mailbox().state.store(PatchMailbox::kApplied);
  if (session != 0) await_state(PatchMailbox::kIdle, session);
}

}  // namespace shmtrace::lib
