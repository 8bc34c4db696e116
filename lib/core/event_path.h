// How an event gets from its site into the rings.
//
// There are three paths. Each takes an event only if it can write it whole, and else leaves it to the next.
//
//   fast     The thread's last event had the same route as this one: one session and no selector. One
//            comparison shows that, which clock to read, and that there has been no fork. There is a copy for
//            each clock, and the counter's comes first.
//   plain    No selector, and room in the sub-buffer of each session.
//   general  All else. It changes sub-buffers, and sets the fast path up again.
#pragma once

#include <bit>

#include "lib/core/attach.h"
#include "lib/core/fields.h"
#include "lib/core/writers.h"
#include "shm/filter/filter.h"

namespace shmtrace::lib {

/// Fetches a cache line some way ahead, so that it is back from the collector's core by the time it is
/// written.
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
template <shm::ClockKind kClock = shm::ClockKind::kCounter, class Fill>
[[gnu::always_inline]] inline uint64_t try_append(Writer& writer, uint32_t record, uint32_t more_room,
                                                  Fill fill) {
  const uint64_t ticks = shm::read_ticks(kClock);
  if (kClock == shm::ClockKind::kCounter && ticks == 0) __builtin_unreachable();
  const shm::Cursor& cursor = writer.cursor;
  uint64_t delta = ticks - cursor.base;
  asm("" : "+r"(delta));  // Or gcc subtracts twice, and saves a register for it.
  // Tested first, since it also fails for a writer that has no cursor to read.
  if (delta >= cursor.window) [[unlikely]] {
    if (delta >= writer.cpu_window || writer.cpu.has_moved()) return 0;
  }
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
  static bool is_simple(const Writer& /*writer*/, const shm::Route& /*route*/) { return true; }
  static void finish(Writer& /*writer*/, const shm::Route& /*route*/, uint64_t /*ticks*/) {}
};

/// What Writer::route holds while the fast path serves `route`. The monotonic clock's differs from every real
/// route, so the counter's copy of the path needs no test of its own for the clock.
constexpr shm::Route served_route(shm::Route route, shm::ClockKind clock) {
  constexpr uint64_t kAllSelective = 0xff00;
  return {clock == shm::ClockKind::kCounter ? route.bits : route.bits ^ kAllSelective};
}

/// The fast path. Returns false, having done nothing, if it will not do. `end` is 0 or kScopeEnd.
template <shm::ClockKind kClock = shm::ClockKind::kCounter, class Fill, class More>
[[gnu::always_inline]] inline bool try_fast_path(const shmtrace_site& site, shm::Route route, uint32_t end,
                                                 uint32_t more_room, Fill fill, More more) {
  Writer* writer = idle_writer();
  if (writer == nullptr) [[unlikely]]
    return false;
  writer->enter(stack_mark());
  // is_simple() reads the slot, so it runs only after try_append() has found a cursor.
  const auto fill_if_simple = [&](Writer & held, char* out, size_t room) __attribute__((always_inline))
                                  ->uint64_t {
    if (!more.is_simple(held, held.route)) [[unlikely]]
      return 0;
    return fill(held, out, room);
  };
  uint64_t ticks = 0;
  if (served_route(route, kClock).bits == writer->route.bits) [[likely]]
    ticks = try_append<kClock>(*writer, site.record | end, more_room, fill_if_simple);
  if (ticks != 0) [[likely]]
    more.finish(*writer, writer->route, ticks);
  writer->leave();
  return ticks != 0;
}

/// An event that is written in one ring, and not yet committed there.
struct Draft {
  std::atomic<uint64_t>* committed;
  uint64_t next;

  /// False if the ring's sub-buffer will not do as it is.
  template <class Fill>
  [[gnu::always_inline]] bool write(Writer& writer, unsigned ring, uint32_t record, uint64_t ticks,
                                    uint32_t more_room, Fill fill) {
    const shm::RingWriter& out = writer.rings[ring];
    const shm::Cursor& cursor = out.cursor();
    const uint64_t delta = ticks - cursor.base;
    // If the writer's session still has the ring, it also had it when the route was read, and so wants the
    // event.
    if (delta >= cursor.window || !out.is_current() || (out.cpu().is_wanted() && out.cpu().has_moved()))
        [[unlikely]]
      return false;
    committed = cursor.committed;
    next = committed->load(std::memory_order_relaxed);
    const uint64_t offset = static_cast<uint32_t>(next);
    if (offset + sizeof(shm::RecordHeader) + kSureRoom + more_room > cursor.limit) [[unlikely]]
      return false;
    const uint64_t room = cursor.limit - offset - sizeof(shm::RecordHeader);
    char* payload = shm::put(shm::put(cursor.data + offset, record), static_cast<uint32_t>(delta));
    const uint64_t step = fill(writer, payload, room);
    prefetch_for_writing(payload);
    next += step;
    return step != 0;
  }
  void commit() const { shm::Cursor::commit(*committed, next); }
};

/// The plain path, for a writer that the caller holds. No ring's copy is committed until all are written, so
/// that it can still back out.
template <class Fill>
[[gnu::always_inline]] inline uint64_t append_to_each(Writer& writer, unsigned rings, uint32_t record,
                                                      uint32_t more_room, Fill fill) {
  const uint64_t ticks = shm::read_ticks(process.clock);
  Draft drafts[shm::kMaxRings];
  Draft* end = drafts;
  for (; rings != 0; rings &= rings - 1) {
    if (!end++->write(writer, std::countr_zero(rings), record, ticks, more_room, fill)) return 0;
  }
  for (const Draft& draft : std::span(drafts, end)) draft.commit();
  return ticks;
}

/// The plain path's usual case, a recording beside a flight recorder, with no loop and no call.
template <class Fill, class More>
[[gnu::always_inline]] inline bool try_two_sessions(const shmtrace_site& site, shm::Route route, uint32_t end,
                                                    uint32_t more_room, Fill fill, More more) {
  // Exactly two rings and no selector: clearing the lowest bit must leave one ring's bit.
  const uint64_t rest = route.bits & (route.bits - 1);
  Writer* writer = idle_writer();
  if (rest == 0 || (rest & (rest - 1)) != 0 || rest > UINT8_MAX ||
      process.clock != shm::ClockKind::kCounter || writer == nullptr) {
    return false;
  }
  writer->enter(stack_mark());
  const uint64_t ticks = shm::read_counter();
  const uint32_t record = site.record | end;
  Draft first;
  Draft second;
  const bool written = first.write(*writer, __builtin_ctzl(route.bits), record, ticks, more_room, fill) &&
                       second.write(*writer, __builtin_ctzl(rest), record, ticks, more_room, fill) &&
                       more.is_simple(*writer, route);
  if (written) [[likely]] {
    first.commit();
    second.commit();
    more.finish(*writer, route, ticks);
  }
  writer->leave();
  return written;
}

/// What to try after the counter's fast path: the other clock's, and then the plain path.
template <class Fill, class More>
[[gnu::always_inline]] inline bool try_plain_path(const shmtrace_site& site, shm::Route route, uint32_t end,
                                                  uint32_t more_room, Fill fill, More more) {
  if (process.clock == shm::ClockKind::kMonotonic &&
      try_fast_path<shm::ClockKind::kMonotonic>(site, route, end, more_room, fill, more)) {
    return true;
  }
  Writer* writer = idle_writer();
  if (writer == nullptr || route.selective() != 0 || route.rings() == 0) return false;
  // Decline, so that the general path runs and sets up the fast path for later events.
  if (route.only_session() != 0 && writer->route.bits == kNoRoute.bits) return false;
  if (!writer->enter_if_ours(stack_mark())) return false;
  const uint64_t ticks = more.is_simple(*writer, route)
                             ? append_to_each(*writer, route.rings(), site.record | end, more_room, fill)
                             : 0;
  if (ticks != 0) more.finish(*writer, route, ticks);
  writer->leave();
  return ticks != 0;
}

enum class Path : uint8_t { kFast, kTwoSessions, kPlain };

template <Path kPath, class... Arguments>
[[gnu::always_inline]] inline bool try_record(const shmtrace_site& site, Arguments... arguments) {
  if constexpr (kPath == Path::kFast) {
    return try_fast_path(site, arguments...);
  } else if constexpr (kPath == Path::kTwoSessions) {
    return try_two_sessions(site, arguments...);
  } else {
    return try_plain_path(site, arguments...);
  }
}

/// What an event with a payload of that size adds to the committed word.
constexpr uint64_t step_for(size_t payload_size) {
  return shm::kOneEvent + sizeof(shm::RecordHeader) + payload_size;
}

/// try_record() for fields that the site packed into words.
template <Path kPath, class More, class... Words>
[[gnu::always_inline]] inline bool try_record_words(const shmtrace_site& site, shm::Route route, More more,
                                                    Words... words) {
  static_assert(sizeof(uint64_t) * sizeof...(words) <= kSureRoom);
  const auto fill = [&](Writer&, char* out, size_t) {
    ((out = shm::put(out, words)), ...);
    const uint64_t step = site.step;
    if (step == 0) __builtin_unreachable();
    return step;
  };
  return try_record<kPath>(site, route, 0U, 0U, fill, more);
}

/// try_record() for any fields.
template <Path kPath, class More>
[[gnu::always_inline]] inline bool try_record_listed(const shmtrace_site& site, const shmtrace_value* values,
                                                     More more) {
  const auto fill = [&](Writer&, char* out, size_t room) {
    const char* end = write_plain_fields(site, values, out, room);
    return end != nullptr ? step_for(end - out) : 0;
  };
  return try_record<kPath>(site, peek_route(site), 0U, uint32_t{kRoomForScalars}, fill, more);
}

inline bool may_be_short(const shmtrace_site& site) {
  return (__atomic_load_n(&site.traits, __ATOMIC_RELAXED) & (kHasLongFields | kHasPrecision)) == 0;
}

/// The fast path for a site that may_be_short(). With a constant `count`, it has no loop and saves no
/// register.
template <class More>
[[gnu::always_inline]] inline bool try_record_short(shmtrace_site& site, const shmtrace_value* values,
                                                    uint8_t count, More more) {
  const auto fill = [&](Writer&, char* out, size_t) __attribute__((always_inline)) {
    if (const char* end = write_short_fields({site.types, count}, values, out)) [[likely]] {
      const uint64_t step = step_for(end - out);
      if (step == 0) __builtin_unreachable();
      return step;
    }
    __atomic_or_fetch(&site.traits, kHasLongFields, __ATOMIC_RELAXED);
    return uint64_t{0};
  };
  return try_fast_path(site, peek_route(site), 0, count * kRoomForShortField, fill, more);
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
  static int32_t pid() { return process.segment.header().process.identity.pid; }
  static int32_t cpu() { return static_cast<int32_t>(shm::current_cpu()); }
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

/// Counts an event as lost in a ring where it has no writer to number it.
[[gnu::noinline]] inline void count_unnumbered(unsigned ring, shm::LossCause cause) {
  shm::RingHeader& header = process.segment.header().rings[ring];
  header.used.store(1, std::memory_order_relaxed);
  header.unnumbered_ns.store(shm::monotonic_ns(), std::memory_order_relaxed);
  header.unnumbered[static_cast<size_t>(cause)].fetch_add(1);
}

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
    if (!control_view().has_selector(selection.selector())) [[unlikely]] {
      count_unnumbered(ring, shm::LossCause::kNoMemory);
      rings &= ~(1U << ring);
      continue;
    }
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

/// Points the fast path at `out`. It serves `route` if that has only this session and no selector; or else
/// `old`, if that was for this session.
inline void restore_fast_path(Writer& writer, const shm::RingWriter& out, shm::Route route, shm::Route old) {
  if (out.cursor().window == 0) return;
  const bool is_fast = route.only_session() == out.session() && route.selective() == 0;
  const bool same_session = old.only_session() == out.session();
  if (!is_fast && !same_session) return;
  writer.cursor = out.cursor();
  writer.cursor.limit -= sizeof(shm::RecordHeader) + kSureRoom;
  writer.cpu = out.cpu();
  writer.cpu_window = out.cpu().is_wanted() ? std::exchange(writer.cursor.window, 0) : 0;
  writer.call_top = 0;
  writer.calls.far_calls = 0;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  writer.route = is_fast ? served_route(route, process.clock) : old;
}

/// Calls `use(RingWriter&, RingPlace)`, which may move the ring's cursor, with the fast path closed
/// meanwhile.
template <class Use>
void use_ring(Writer& writer, unsigned ring, uint64_t session, shm::Route route, Use use) {
  const shm::Route old = std::exchange(writer.route, kNoRoute);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  use(writer.rings[ring], ring_place(writer, ring, session));
  restore_fast_path(writer, writer.rings[ring], route, old);
}

/// Writes an event to each of `rings` that the site is still on for. With no writer, counts it there as lost
/// to `cause`.
template <class Fields>
void write_event(Writer* writer, shm::LossCause cause, const shmtrace_site& site, uint32_t record,
                 unsigned rings, uint64_t ticks, Fields& fields) {
  const size_t size = rings != 0 ? fields.measure() : 0;
  for (; rings != 0; rings &= rings - 1) {
    const unsigned ring = std::countr_zero(rings);
    // The acquire pairs with the CAS by which shm::apply_rules() binds the ring.
    const uint64_t session = process.segment.header().rings[ring].session.load(std::memory_order_acquire);
    // Read after the session: the ring may have passed to one that does not want this marker.
    const shm::Route route = route_of(site);
    if (session == 0 || (route.rings() >> ring & 1) == 0) continue;
    if (writer == nullptr || !control_view().has_session(session)) {
      count_unnumbered(ring, writer == nullptr ? cause : shm::LossCause::kNoMemory);
      continue;
    }
    use_ring(*writer, ring, session, route, [&](shm::RingWriter& out, const shm::RingPlace& place) {
      out.write(place, record, ticks, size, [&](char* payload) { fields.write(payload); });
    });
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
