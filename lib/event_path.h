// How an event gets from its site into the rings.
//
// The fast path serves a thread whose last event had the same route as this one: one session, no selector,
// the counter as its clock. One comparison shows all that, and that there has been no fork. The general path
// does everything else, and sets the fast path up again.
#pragma once

#include <bit>

#include "lib/fields.h"
#include "lib/process.h"
#include "lib/writers.h"
#include "shm/filter/filter.h"

namespace shmtrace::lib {

/// Far enough ahead that a line which the collector has read is ours again when we reach it.
[[gnu::always_inline]] inline void prefetch_for_writing(const char* position) {
  constexpr int kDistance = 1024;
#if defined(__x86_64__)
  // The builtin would only fetch it for reading, unless told of a newer processor.
  asm volatile("prefetchw %c1(%0)" : : "r"(position), "i"(kDistance));
#else
  __builtin_prefetch(position + kDistance, 1);
#endif
}

/// Appends at the cursor of a writer that the caller holds. `fill(Writer&, char* payload, size_t room)` is
/// given at least kSureRoom + `more_room`, and returns what the event adds to the committed word, or 0 to
/// back out. Returns the event's time, or 0 if it was not written.
template <class Fill>
[[gnu::always_inline]] inline uint64_t try_append(Writer& writer, uint32_t record, uint32_t more_room,
                                                  Fill fill) {
  const uint64_t ticks = shm::read_counter();
  if (ticks == 0) __builtin_unreachable();
  const shm::Cursor& cursor = writer.cursor;
  uint64_t delta = ticks - cursor.base;
  asm("" : "+r"(delta));  // Or gcc subtracts twice, and saves a register for it.
  // First, since a writer with no cursor has no window either.
  if (delta >= cursor.window) [[unlikely]]
    return 0;
  std::atomic<uint64_t>& committed = *cursor.committed;
  const uint64_t state = committed.load(std::memory_order_relaxed);
  const uint64_t offset = static_cast<uint32_t>(state);
  if (offset + more_room > cursor.limit) [[unlikely]]
    return 0;
  char* const start = cursor.data + offset;
  char* const payload = shm::put(shm::put(start, record), static_cast<uint32_t>(delta));
  const uint64_t step = fill(writer, payload, cursor.limit - offset + kSureRoom);
  if (step == 0) [[unlikely]]
    return 0;
  shm::Cursor::commit(committed, state + step);
  prefetch_for_writing(start);
  return ticks;
}

/// What an event does besides being written. Spans have their own.
struct NothingMore {
  /// Whether the fast path will do.
  static bool is_simple(const Writer& /*writer*/) { return true; }
  static void finish(Writer& /*writer*/, uint64_t /*ticks*/) {}
};

/// The fast path. Returns false, having done nothing, if the general path is needed. `end` is 0 or kScopeEnd.
template <class Fill, class More>
[[gnu::always_inline]] inline bool try_record(const shmtrace_site& site, shm::Route route, uint32_t end,
                                              uint32_t more_room, Fill fill, More more) {
  Writer* writer = idle_writer();
  if (writer == nullptr) [[unlikely]]
    return false;
  writer->enter(stack_mark());
  // Asked only once there is a cursor, and so a slot.
  const auto fill_if_simple = [&](Writer & held, char* out, size_t room) __attribute__((always_inline))
                                  ->uint64_t {
    if (!more.is_simple(held)) [[unlikely]]
      return 0;
    return fill(held, out, room);
  };
  uint64_t ticks = 0;
  if (route.bits == writer->route.bits) [[likely]]
    ticks = try_append(*writer, site.record | end, more_room, fill_if_simple);
  if (ticks != 0) [[likely]]
    more.finish(*writer, ticks);
  writer->leave();
  return ticks != 0;
}

/// What an event with a payload of that size adds to the committed word.
constexpr uint64_t step_for(size_t payload_size) {
  return shm::kOneEvent + sizeof(shm::RecordHeader) + payload_size;
}

/// try_record() for fields that the site packed into words.
template <class More, class... Words>
[[gnu::always_inline]] inline bool try_record_words(const shmtrace_site& site, shm::Route route, More more,
                                                    Words... words) {
  static_assert(sizeof(uint64_t) * sizeof...(words) <= kSureRoom);
  const auto fill = [&](Writer&, char* out, size_t) {
    ((out = shm::put(out, words)), ...);
    const uint64_t step = site.step;
    if (step == 0) __builtin_unreachable();
    return step;
  };
  return try_record(site, route, 0, 0, fill, more);
}

/// try_record() for any fields.
template <class More>
[[gnu::always_inline]] inline bool try_record_listed(const shmtrace_site& site, const shmtrace_value* values,
                                                     More more) {
  const auto fill = [&](Writer&, char* out, size_t room) {
    const char* end = write_plain_fields(site, values, out, room);
    return end != nullptr ? step_for(end - out) : 0;
  };
  return try_record(site, peek_route(site), 0, kRoomForScalars, fill, more);
}

/// Shows a site's fields to a filter.
template <class Fields>
class FilterSource {
 public:
  FilterSource(const shmtrace_site& site, const Fields& fields, shm::Selection selection)
      : site_(site), fields_(fields), selection_(selection) {}

  shm::FieldType type(size_t i) const {
    return bound(i) ? type_of(site_, selection_.marker_field(i)) : shm::FieldType{};
  }
  shm::FieldValue value(size_t i) const {
    return bound(i) ? fields_.value(selection_.marker_field(i)) : shm::FieldValue{};
  }
  static int32_t tid() { return current_tid(); }
  std::string_view thread_name() {
    shm::read_thread_name(name_);
    return shm::text_of(name_);
  }

 private:
  bool bound(size_t i) const { return selection_.marker_field(i) < site_.field_count; }

  const shmtrace_site& site_;
  const Fields& fields_;
  shm::Selection selection_;
  char name_[16];
};

/// The rings that want this event, after filters and sampling. The process must be tracing().
template <class Fields>
[[gnu::always_inline]] inline unsigned select_rings(const shmtrace_site& site, const Fields& fields) {
  const shm::Route route = route_of(site);
  unsigned rings = route.rings();
  for (unsigned left = route.selective(); left != 0; left &= left - 1) {
    const int ring = std::countr_zero(left);
    shm::MarkerEntry& marker = entry_of(site);
    const shm::Selection selection{marker.selection[ring].load(std::memory_order_relaxed)};
    if (selection.selector() == 0) continue;
    const shm::Selector& selector = process.control->selector(selection.selector());
    FilterSource source(site, fields, selection);
    bool keep = shm::evaluate(selector.filter, source);
    if (const uint64_t sample = __atomic_load_n(&selector.sample, __ATOMIC_RELAXED); keep && sample > 1) {
      keep = marker.passed[ring].fetch_add(1, std::memory_order_relaxed) % sample == 0;
    }
    if (!keep) rings &= ~(1U << ring);
  }
  return rings;
}

void count_unnumbered(unsigned ring, shm::LossCause cause);

/// Lets the next event with this route take the fast path, if it can; else keeps the route that could.
inline void restore_fast_path(Writer& writer, const shm::RingWriter& out, shm::Route route, shm::Route old) {
  if (out.cursor() == nullptr || process.clock != shm::ClockKind::kCounter) return;
  const bool plain = route.only_session() == out.session() && route.selective() == 0;
  const bool same_session = old.only_session() == out.session();
  if (!plain && !same_session) return;
  writer.cursor = *out.cursor();
  writer.cursor.limit -= sizeof(shm::RecordHeader) + kSureRoom;
  writer.call_top = 0;
  writer.calls.far_calls = 0;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  writer.route = plain ? route : old;
}

/// Writes an event to each of `rings` that the site is still on for. With no writer, counts it there as lost
/// to `cause`.
template <class Fields>
void write_event(Writer* writer, shm::LossCause cause, const shmtrace_site& site, uint32_t record,
                 unsigned rings, uint64_t ticks, Fields& fields) {
  const size_t size = rings != 0 ? fields.measure() : 0;
  for (; rings != 0; rings &= rings - 1) {
    const unsigned ring = std::countr_zero(rings);
    const uint64_t session = process.segment.header().rings[ring].session.load(std::memory_order_acquire);
    // Read after the session: the ring may have passed to one that does not want this marker.
    const shm::Route route = route_of(site);
    if (session == 0 || (route.rings() >> ring & 1) == 0) continue;
    if (writer == nullptr) {
      count_unnumbered(ring, cause);
      continue;
    }
    const shm::Route old = std::exchange(writer->route, kNoRoute);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    shm::RingWriter& out = writer->rings[ring];
    out.write({process.segment, process.control->live_of(session), session, ring, writer->index}, record,
              ticks, size, [&](char* payload) { fields.write(payload); });
    restore_fast_path(*writer, out, route, old);
  }
}

/// Holds the calling thread's writer for one event on the general path. The process must be tracing().
class Recording {
 public:
  /// The clock is read first, so that the time is the marker's and not that of any setting up that follows.
  explicit Recording(uintptr_t mark, uint64_t ticks = shm::read_ticks(process.clock))
      : ticks_(ticks), writer_(enter_writer(mark, cause_)) {}
  ~Recording() {
    if (writer_ != nullptr) writer_->leave();
  }
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  uint64_t ticks() const { return ticks_; }
  /// Null if the thread could get none.
  Writer* writer() const { return writer_; }

  template <class Fields>
  void write(const shmtrace_site& site, uint32_t record, unsigned rings, Fields& fields) {
    write_event(writer_, cause_, site, record, rings, ticks_, fields);
  }

 private:
  uint64_t ticks_;
  shm::LossCause cause_ = shm::LossCause::kNone;
  Writer* writer_;
};

}  // namespace shmtrace::lib
