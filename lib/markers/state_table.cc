// The entry point of SHMTRACE_STATE, and the two copies of its table.
#include "lib/markers/state_table.h"

#include <sys/mman.h>

#include "lib/core/event_path.h"

namespace shmtrace::lib {
namespace {

// A private copy of the segment's table, indexed by key. A fork child fills its own segment from this copy,
// because the parent's segment goes on changing after the fork.
class Mirror {
 public:
  struct Record {
    uint64_t key;  // 0 while the record is free.
    uint16_t next;
    uint16_t current;  // A fork may come while the other one is half-written.
    shm::StateValue values[2];
  };

  /// What it needs for as many records as the segment's window has room for.
  static size_t size() {
    const size_t count = process.backing.window(shm::Part::kStates).size() / sizeof(shm::StateEntry);
    return shm::round_up(offsetof(Mirror, records_) + count * sizeof(Record), shm::page_size());
  }

  /// The link that leads to the key's record, or the empty one where it belongs. Links count records from 1.
  uint16_t& link_to(uint64_t key) {
    uint16_t* link = &buckets_[key % shm::kMaxStates];
    while (*link != 0 && at(*link).key != key) link = &at(*link).next;
    return *link;
  }

  /// Returns the number of a free record whose entry in the segment is backed, or 0.
  uint16_t allocate() {
    if (free_ != 0) return std::exchange(free_, at(free_).next);
    const shm::Segment& segment = process.segment;
    if (count_ == segment.layout().max_states ||
        !process.backing.back_element(shm::Part::kStates, count_, sizeof(shm::StateEntry))) {
      return 0;
    }
    segment.header().state_count.store(++count_);
    return count_;
  }

  void set(uint64_t key, const shm::StateValue& value) {
    uint16_t& link = link_to(key);
    if (link == 0) {
      const uint16_t fresh = allocate();
      if (fresh == 0) return static_cast<void>(process.segment.header().states_dropped.fetch_add(1));
      at(fresh).next = 0;
      link = fresh;
    }
    Record& record = at(link);
    // The fences order the stores for inherit(), in a child that another thread forks at any point here.
    record.values[record.current ^ 1] = value;
    shm::order_fence();
    record.current ^= 1;
    shm::order_fence();
    record.key = key;
    publish(link, value);
  }

  void clear(uint64_t key) {
    uint16_t& link = link_to(key);
    if (link == 0) return;
    const uint16_t gone = std::exchange(link, at(link).next);
    at(gone).key = 0;
    at(gone).next = std::exchange(free_, gone);
    publish(gone, {});
  }

  /// Builds the links again from the records alone, since another thread may have been changing them at the
  /// fork.
  void inherit() {
    memset(buckets_, 0, sizeof buckets_);
    free_ = 0;
    const int32_t pid = static_cast<int32_t>(shm::sys(SYS_getpid));
    for (uint16_t number = 1, count = std::exchange(count_, 0); number <= count; ++number) {
      shm::StateValue value = at(number).values[at(number).current];
      value.tid = pid;
      value.rings = 0;
      if (const uint64_t key = std::exchange(at(number).key, 0)) set(key, value);
    }
  }

 private:
  Record& at(uint16_t number) { return records_[number - 1]; }

  static void publish(uint16_t number, const shm::StateValue& value) {
    shm::StateEntry& entry = process.segment.state(number - 1);
    const uint64_t version = entry.version.load(std::memory_order_relaxed);
    entry.version.store(version + 1, std::memory_order_relaxed);
    shm::order_fence();  // Pairs with that in the collector's ProcessFeed::restate_entry().
    entry.value = value;
    SHMTRACE_KILL_POINT("writer.state_written");
    entry.version.store(version + 2);
  }

  uint16_t count_;
  uint16_t free_;
  uint16_t buckets_[shm::kMaxStates];
  Record records_[shm::kMaxStates];
};

// Guarded by the state lock.
constinit Mirror* mirror = nullptr;
constinit size_t mirror_size = 0;

uint64_t key_of(const shmtrace_site& site, const ListedFields& fields) {
  const shm::FieldValue first = fields.value(0);
  const uint64_t seed = shm::hash_word(first.bits, shm::hash_bytes(text_at(site, site.name)));
  return shm::hash_bytes({first.data, first.size}, seed) | uint64_t{1} << 63;
}

void update_table(const shmtrace_site& site, ListedFields& fields, uint64_t ticks) {
  shm::StateValue value{};
  if (site.kind == SHMTRACE_I_KIND_STATE) {
    size_t size = 0;
    for (size_t limit = sizeof value.payload; (size = fields.measure(limit)) > sizeof value.payload;)
      limit = limit * 7 / 8;
    value = {site.record,
             current_tid(),
             shm::monotonic_ns(),
             ticks,
             static_cast<uint16_t>(size),
             route_of(site).rings(),
             0,
             {}};
    fields.write(value.payload);
  }
  const uint64_t key = key_of(site, fields);
  const Locked locked(fork_local().state_lock);
  if (mirror == nullptr) {
    mirror_size = Mirror::size();
    mirror = reinterpret_cast<Mirror*>(
        shm::map_memory(nullptr, mirror_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS));
  }
  if (mirror == nullptr) return static_cast<void>(process.segment.header().states_dropped.fetch_add(1));
  site.kind == SHMTRACE_I_KIND_STATE ? mirror->set(key, value) : mirror->clear(key);
}

}  // namespace

size_t state_table_size() {
  const Locked locked(fork_local().state_lock);
  return mirror != nullptr ? mirror_size : 0;
}

void trim_state_table() {
  const Locked locked(fork_local().state_lock);
  const size_t size = Mirror::size();
  if (mirror == nullptr || size >= mirror_size) return;
  shm::sys(SYS_munmap, reinterpret_cast<char*>(mirror) + size, std::exchange(mirror_size, size) - size);
}

void inherit_states() {
  if (mirror != nullptr) mirror->inherit();
}

// The table comes before the flag is read: a session that starts in between gets the record one way or the
// other.
extern "C" SHMTRACE_I_API void shmtrace_state(shmtrace_site* site, const shmtrace_value* values) {
  if (!tracing()) return;
  if (is_unregistered(*site)) shmtrace_register_site(site);
  if (site->record == 0) return;
  // This is the one marker that runs while it is off, so a thread can get ready before any session starts.
  if (process.pool.is_realtime() && !in_vfork_child()) prepare_first_event();
  ListedFields fields(*site, values);
  const uint64_t ticks = shm::read_ticks(process.clock);
  if (!in_vfork_child()) update_table(*site, fields, ticks);
  if (const unsigned rings = select_rings(*site, fields))
    Recording(stack_mark(), ticks).write(*site, site->record, rings, fields);
}

}  // namespace shmtrace::lib
