// Makes writers, and passes those of ended threads on to new ones.
#include "lib/core/writers.h"

#include <pthread.h>
#include <sys/mman.h>

#include <bit>
#include <csignal>

#include "lib/core/parts.h"
#include "lib/core/realtime.h"

namespace shmtrace::lib {

constinit thread_local ThisThread this_thread [[gnu::tls_model("initial-exec")]] = {};

/// Private memory, reserved for as many writers as the segment has slots, and opened as they are made.
struct alignas(64) WriterTable {
  /// Writers whose thread is on its way out. It may emit from later destructors, so a new thread takes one
  /// over only when the kernel says that the old one is gone.
  std::atomic<uint64_t> exiting[shm::Layout::for_size(shm::kMaxSegmentSize).max_threads / 64];

  Writer& at(uint32_t index) { return reinterpret_cast<Writer*>(this + 1)[index]; }
  void mark_exiting(uint32_t index) { exiting[index / 64].fetch_or(uint64_t{1} << index % 64); }
  /// Clears the mark. True if it was set, and the caller is then the only one to look at that writer.
  bool take_exiting(uint32_t index) {
    const uint64_t bit = uint64_t{1} << index % 64;
    return (exiting[index / 64].fetch_and(~bit) & bit) != 0;
  }
};

namespace {

using shm::sys;

constexpr int kMaxNesting = 8;
constexpr int kMaxProbes = 8;
// Until there are this many slots, one that may have losses is not reused: we could not tell whose they were.
constexpr uint32_t kSlotsBeforeThrift = 64;
constexpr uint64_t kRetryInterval = 10 * shm::kMillisecond;
// The kernel puts more than this between a handler's frame and the frame that it interrupted.
constexpr uintptr_t kLeastSignalFrame = 512;
// From this key up, pthread_setspecific allocates.
constexpr pthread_key_t kFirstAllocatingKey = 32;

constinit pthread_key_t exit_key = 0;
constinit std::atomic<bool> watching{false};
constinit std::atomic<WriterTable*> inherited_table{nullptr};
constinit std::atomic<size_t> reserved{0};  // The size of its mapping.

size_t table_size(uint32_t writers) { return sizeof(WriterTable) + writers * sizeof(Writer); }
uint32_t most_writers() {
  return std::min<uint64_t>(process.backing.window(shm::Part::kThreads).size() / sizeof(shm::ThreadSlot),
                            process.segment.layout().max_threads);
}
size_t size_to_reserve() { return shm::round_up(table_size(most_writers()), shm::page_size()); }

Writer*& own_writer() {
  return this_thread.vfork_depth != 0 ? this_thread.writer_in_vfork : this_thread.writer;
}

WriterTable* table() {
  WriterTable* known = fork_local().writers.load();
  if (known != nullptr) return known;
  // A fork child uses its parent's again, unless another thread, forking inside an event, kept it from being
  // wiped.
  if (WriterTable* old = fork_local().had_one_thread.load() ? inherited_table.load() : nullptr;
      old != nullptr && old->at(0).slot == nullptr)
    return fork_local().writers.compare_exchange_strong(known, old) ? old : known;
  if ((known = fork_local().writers.load()) != nullptr) return known;
  const size_t size = size_to_reserve();
  auto* made =
      reinterpret_cast<WriterTable*>(shm::map_memory(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS));
  if (made == nullptr) return nullptr;
  if (sys(SYS_madvise, made, size, MADV_WIPEONFORK) == 0 &&
      sys(SYS_mprotect, made, table_size(1), PROT_READ | PROT_WRITE) == 0 &&
      fork_local().writers.compare_exchange_strong(known, made)) {
    reserved.store(size);
    inherited_table.store(made);
    return made;
  }
  sys(SYS_munmap, made, size);
  return known;
}

bool has_ended(const Writer& writer) {
  return sys(SYS_tgkill, process.segment.header().process.identity.pid, writer.slot->tid.load(), 0) == -ESRCH;
}

void deliver_held(Writer& writer) {
  writer.route = kNoRoute;
  for (unsigned ring = 0; ring < shm::kMaxRings; ++ring) {
    const uint64_t session = writer.rings[ring].session();
    writer.rings[ring].deliver_early(ring_place(writer, ring, session));
  }
}

// Finds the writer of a thread that has ended, or returns null.
Writer* take_over(WriterTable& writers, int32_t tid) {
  const uint32_t count = process.segment.thread_count();
  const uint32_t words = (count + 63) / 64;
  const bool has_slots_to_spare = count < std::min(kSlotsBeforeThrift, most_writers() / 4);
  int probes = 0;
  for (uint32_t step = 0; step < words; ++step) {
    // Each thread starts somewhere else, so a few that linger do not hide the rest.
    const uint32_t word = (tid + step) % words;
    for (uint64_t bits = std::rotr(writers.exiting[word].load(), tid); bits != 0; bits &= bits - 1) {
      const uint32_t bit = (std::countr_zero(bits) + tid) % 64;
      if (!writers.take_exiting(word * 64 + bit)) continue;
      Writer& writer = writers.at(word * 64 + bit);
      const bool spared =
          has_slots_to_spare && std::any_of(writer.rings, writer.rings + shm::kMaxRings,
                                            [](const auto& ring) { return ring.may_have_losses(); });
      if (!spared && has_ended(writer)) return &writer;
      writers.mark_exiting(writer.index);
      if (!spared && ++probes == kMaxProbes) return nullptr;
    }
  }
  return nullptr;
}

Writer* add_writer(WriterTable& writers) {
  const shm::Segment& segment = process.segment;
  const uint64_t page = shm::page_size();
  uint32_t index = segment.thread_count();
  do {
    if (index >= segment.layout().max_threads ||
        !process.backing.back_element(shm::Part::kThreads, index, sizeof(shm::ThreadSlot))) {
      return nullptr;
    }
    const uint64_t opened = shm::round_up(table_size(index), page);
    if (index != 0 && table_size(index + 1) > opened &&
        sys(SYS_mprotect, reinterpret_cast<char*>(&writers) + opened, page, PROT_READ | PROT_WRITE) != 0) {
      return nullptr;
    }
  } while (!segment.header().thread_count.compare_exchange_weak(index, index + 1));
  Writer& writer = writers.at(index);
  writer.index = index;
  writer.slot = &segment.thread(index);
  return &writer;
}

// Makes a writer for the calling thread and stores it in `place`, unless a signal handler has just done so.
void make_writer(Writer*& place) {
  if (shm::monotonic_ns() < fork_local().no_writer_until_ns.load(std::memory_order_relaxed)) return;
  const shm::SignalBlock signals;
  if (place != nullptr && place->slot != nullptr) return;
  prepare_realtime();
  const auto tid = static_cast<int32_t>(sys(SYS_gettid));
  WriterTable* writers = tid > 0 ? table() : nullptr;
  Writer* writer = writers != nullptr ? take_over(*writers, tid) : nullptr;
  if (writer == nullptr && writers != nullptr) writer = add_writer(*writers);
  if (writer == nullptr) return fork_local().no_writer_until_ns.store(shm::monotonic_ns() + kRetryInterval);
  SHMTRACE_KILL_POINT("writer.slot_taken");

  writer->leave();
  writer->route = kNoRoute;
  // It is the last member, so no later event is the first to touch a page of the writer.
  std::end(writer->forgotten_rings)[-1] = 0;
  writer->nested = writer->delayed = nullptr;
  const Writer::Calls old = std::exchange(writer->calls, {});
  writer->calls.frames = old.frames;
  writer->calls.capacity = old.capacity;
  for (shm::RingWriter& ring : writer->rings) ring.change_thread();
  shm::ThreadSlot& slot = *writer->slot;
  slot.depth.store(0, std::memory_order_relaxed);
  slot.call_depth.store(0, std::memory_order_relaxed);
  slot.forgotten = 0;
  slot.exited.store(0, std::memory_order_relaxed);
  shm::refresh_thread_name(slot);
  // Pairs with a tool's load of `tid`, after which it reads the name.
  slot.tid.store(tid, std::memory_order_release);
  place = writer;
  // If we will not be told of the thread's exit, mark it now: take_over() asks the kernel in any case.
  if (!watching.load() || pthread_setspecific(exit_key, writer) != 0) writers->mark_exiting(writer->index);
}

// Whether the event that set `busy` is still on the stack. If not, a signal handler jumped out of it.
bool still_running(uintptr_t busy, uintptr_t mark) {
  if (busy == 0) return false;
  if (mark + kLeastSignalFrame < busy) return true;
  stack_t alternate{};
  if (sys(SYS_sigaltstack, nullptr, &alternate) != 0) return true;
  const bool busy_there = busy - reinterpret_cast<uintptr_t>(alternate.ss_sp) < alternate.ss_size;
  return (alternate.ss_flags & SS_ONSTACK) != 0 && !busy_there;
}

void on_thread_exit(void* /*writer*/) {
  if (!attached()) return;
  run_hooks(&RuntimePart::on_thread_exit);
  note_last_name();
  for (Writer* writer = own_writer(); writer != nullptr && writer->slot != nullptr;) {
    for (const Writer* each : {writer->delayed, std::exchange(writer, writer->nested)}) {
      if (each == nullptr) continue;
      each->slot->exited.store(1, std::memory_order_relaxed);
      fork_local().writers.load()->mark_exiting(each->index);
    }
  }
}

}  // namespace

Writer* enter_writer_slowly(uintptr_t mark, shm::LossCause& cause) {
  cause = shm::LossCause::kVfork;
  if (in_vfork_child()) return nullptr;
  cause = shm::LossCause::kNoMemory;
  Writer** place = &own_writer();
  for (int level = 0; level < kMaxNesting; ++level) {
    if (*place == nullptr || (*place)->slot == nullptr) make_writer(*place);
    Writer* writer = *place;
    if (writer == nullptr || writer->slot == nullptr) return nullptr;
    if (still_running(writer->busy.load(std::memory_order_relaxed), mark)) {
      place = &writer->nested;
    } else if (writer->enter_if_ours(mark)) {
      return writer;
    }
  }
  cause = shm::LossCause::kNesting;
  return nullptr;
}

Writer* delayed_writer(Writer& writer) {
  if (writer.delayed == nullptr) make_writer(writer.delayed);
  return writer.delayed;
}

bool in_event(uintptr_t mark) {
  return own_writer() != nullptr && still_running(own_writer()->busy.load(std::memory_order_relaxed), mark);
}

// The depth alone does not tell: the parent's signal handlers can also run while it is inside vfork().
bool in_vfork_child() { return this_thread.vfork_depth != 0 && sys(SYS_gettid) != this_thread.vfork_tid; }

int32_t current_tid() {
  const Writer* writer = this_thread.writer;
  const shm::ThreadSlot* slot = writer != nullptr ? writer->slot : nullptr;
  if (slot != nullptr) return slot->tid.load(std::memory_order_relaxed);
  return static_cast<int32_t>(sys(SYS_gettid));
}

void note_last_name() {
  Writer* writer = own_writer();
  if (writer == nullptr || writer->busy.load(std::memory_order_relaxed) != 0) return;
  if (!writer->enter_if_ours(stack_mark())) return;
  if (shm::refresh_thread_name(*writer->slot)) {
    for (shm::RingWriter& ring : writer->rings) ring.note_name(*writer->slot, process.clock);
  }
  writer->leave();
}

void prepare_first_event() {
  if (own_writer() != nullptr && own_writer()->slot != nullptr) return;
  make_writer(own_writer());
  for (const shm::Part part : {shm::Part::kWords, shm::Part::kHeaders, shm::Part::kData})
    process.backing.back(process.backing.window(part).begin, 1);
}

void deliver_idle_sub_buffers() {
  WriterTable* writers = fork_local().writers.load();
  if (writers == nullptr) return;
  if (Writer* own = idle_writer(); own != nullptr && own->slot != nullptr) deliver_held(*own);
  for (uint32_t index = 0; index < process.segment.thread_count(); ++index) {
    if (!writers->take_exiting(index)) continue;
    if (has_ended(writers->at(index))) deliver_held(writers->at(index));
    writers->mark_exiting(index);
  }
}

size_t writer_table_size() { return reserved.load(); }

// The table is made now if there is none, so that no other thread can be making a large one.
void trim_writer_table() {
  auto* writers = reinterpret_cast<char*>(table());
  const size_t size = size_to_reserve();
  if (writers != nullptr && size < reserved.load())
    sys(SYS_munmap, writers + size, reserved.exchange(size) - size);
}

void start_watching_threads() {
  if (pthread_key_create(&exit_key, on_thread_exit) != 0) return;
  if (exit_key < kFirstAllocatingKey) return watching.store(true);
  pthread_key_delete(exit_key);
}

// The runtime may be part of a plugin that is being unloaded, so no thread may call on_thread_exit after
// this.
void stop_watching_threads() {
  note_last_name();
  if (watching.exchange(false)) pthread_key_delete(exit_key);
}

void wipe_writers_on_fork(bool wipe) {
  sys(SYS_madvise, fork_local().writers.load(), reserved.load(), wipe ? MADV_WIPEONFORK : MADV_KEEPONFORK);
}

// The table stays mapped: the fork may be a signal handler's, above code that has just read `this_thread`.
void forget_writers() { this_thread = {}; }

}  // namespace shmtrace::lib
