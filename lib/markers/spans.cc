// The entry points of spans. Each thread's open spans are also kept in its slot, where no overflow can reach
// them, so that `inspect` can show them and an end can follow its begin through a filter.

#include "lib/core/event_path.h"
#include "lib/markers/span_frames.h"

namespace shmtrace::lib {
namespace {

using shm::Frame;
using shm::ThreadSlot;

// What a SHMTRACE_SCOPE keeps until its end: | the ticks of its begin: 56 | the rings that took it: 8 |
constexpr uint64_t token_of(uint64_t ticks, unsigned rings) { return ticks << 8 | rings; }

// Makes room in a full slot, and returns the new depth. The inner frames stay, since they say more about a
// crash.
uint32_t forget_outer_frames(Writer& writer) {
  constexpr uint32_t kKept = shm::kMaxFrames * 3 / 4;
  ThreadSlot& slot = *writer.slot;
  for (const Frame& frame : std::span(slot.frames, shm::kMaxFrames - kKept)) {
    writer.forgotten_rings[slot.forgotten++ % std::size(writer.forgotten_rings)] = frame.key & kRingBits;
  }
  memmove(slot.frames, slot.frames + shm::kMaxFrames - kKept, kKept * sizeof(Frame));
  return kKept;
}

// Removes the innermost frame that `matches`, and those inside it that `went_with_it`. Returns the rings that
// took its begin, or 0 if there is none.
template <class Matches, class WentWithIt>
unsigned remove(Writer& writer, Matches matches, WentWithIt went_with_it) {
  ThreadSlot& slot = *writer.slot;
  const uint32_t depth = std::min(depth_of(writer), shm::kMaxFrames);
  for (uint32_t at = depth; at-- > 0;) {
    if (!matches(slot.frames[at])) continue;
    const unsigned rings = slot.frames[at].key & kRingBits;
    uint32_t kept = at;
    for (uint32_t inner = at + 1; inner < depth; ++inner) {
      if (!went_with_it(slot.frames[inner])) slot.frames[kept++] = slot.frames[inner];
    }
    slot.depth.store(kept, std::memory_order_release);  // Pairs with `inspect`, as in push_span().
    return rings;
  }
  return slot.forgotten != 0 ? writer.forgotten_rings[--slot.forgotten % std::size(writer.forgotten_rings)]
                             : 0;
}

// Removes a scope's frame, and those of scopes inside it, which a longjmp must have left.
void unwind_to_scope(Writer& writer, uint32_t record) {
  remove(
      writer, [&](const Frame& frame) { return frame.record == record; },
      [](const Frame& frame) { return (frame.key & kIsScope) != 0; });
}

template <class Fields>
[[gnu::always_inline]] inline uint64_t begin(const shmtrace_site& site, Fields& fields) {
  if (!tracing()) return 0;
  const unsigned rings = select_rings(site, fields);
  // A rejected BEGIN still needs its frame, or its END would take the frame of an outer span of that name.
  if (rings == 0 && site.kind == SHMTRACE_I_KIND_SCOPE) return 0;
  Recording recording(stack_mark());
  recording.write(site, site.record, rings, fields);
  if (Writer* writer = recording.writer()) {
    const uint32_t depth = depth_of(*writer);
    push_span(*writer, depth < shm::kMaxFrames ? depth : forget_outer_frames(*writer), site, rings,
              recording.ticks());
  }
  return token_of(recording.ticks(), rings);
}

// What the fast and the plain path do for a begin.
struct Push {
  const shmtrace_site& site;
  uint64_t& token;
  uint32_t depth = 0;

  bool is_simple(const Writer& writer, const shm::Route& /*route*/) {
    return (depth = depth_of(writer)) < shm::kMaxFrames;
  }
  void finish(Writer& writer, const shm::Route& route, uint64_t ticks) const {
    push_span(writer, depth, site, route.rings(), ticks);
    token = token_of(ticks, route.rings());
  }
};

// What they do for the end of a SHMTRACE_SCOPE, which must be the innermost span and have the rings that it
// began with.
struct Pop {
  uint64_t token;
  uint32_t top = 0;

  bool is_simple(const Writer& writer, const shm::Route& route) {
    top = depth_of(writer) - 1;
    if (top >= shm::kMaxFrames) return false;
    const Frame& frame = writer.slot->frames[top];
    return token_of(frame.ticks, frame.key & kRingBits) == token &&
           route.rings() == static_cast<uint8_t>(token);
  }
  void finish(Writer& writer, const shm::Route& /*route*/, uint64_t /*ticks*/) const {
    writer.slot->depth.store(top, std::memory_order_relaxed);
  }
};

[[gnu::noinline]] uint64_t begin_listed(const shmtrace_site* site, const shmtrace_value* values) {
  if (uint64_t token = 0; try_record_listed<Path::kPlain>(*site, values, Push{*site, token})) return token;
  ListedFields fields(*site, values);
  return begin(*site, fields);
}

[[gnu::noinline]] uint64_t begin_long(const shmtrace_site* site, const shmtrace_value* values) {
  uint64_t token = 0;
  return try_record_listed<Path::kFast>(*site, values, Push{*site, token}) ? token
                                                                           : begin_listed(site, values);
}

[[gnu::noinline]] uint64_t begin_words(const shmtrace_site* site, uint64_t w0, uint64_t w1) {
  if (uint64_t token = 0;
      try_record_words<Path::kPlain>(*site, peek_route(*site), Push{*site, token}, w0, w1))
    return token;
  const uint64_t words[] = {w0, w1, 0};
  PackedFields fields(*site, words);
  return begin(*site, fields);
}

constexpr auto kFillNothing = [](Writer&, char*, size_t) { return step_for(0); };

// Removes the frame of the scope that has `token`, and those of the scopes inside it: a longjmp has left
// them, or they are suspended coroutines. Returns whether a reader will pair a plain end rightly. It takes
// the thread's innermost span of that name, so no span of that name may be inside this one, or ever have been
// dropped from there.
bool unwind_to_token(Writer& writer, uint64_t token) {
  ThreadSlot& slot = *writer.slot;
  const std::span frames(slot.frames, std::min(depth_of(writer), shm::kMaxFrames));
  size_t at = frames.size();
  while (at > 0 && ((frames[at - 1].key & kIsScope) == 0 ||
                    token_of(frames[at - 1].ticks, 0) != (token & ~uint64_t{kRingBits})))
    --at;
  if (at-- == 0) {
    if (frames.empty() && slot.forgotten != 0) --slot.forgotten;
    return false;
  }
  const auto same_name = [](const Frame& a, const Frame& b) { return ((a.key ^ b.key) & kNameBits) == 0; };
  const Frame own = frames[at];
  bool is_innermost = (own.key & kRingBits) != 0;
  size_t kept = at;
  for (const Frame inner : frames.subspan(at + 1)) {
    is_innermost &= !same_name(inner, own);
    if ((inner.key & kIsScope) == 0) {
      frames[kept++] = inner;
      continue;
    }
    // A scope's frame without its rings never ends plainly.
    for (Frame& outer : frames.first(at)) {
      if ((outer.key & kIsScope) != 0 && same_name(outer, inner)) outer.key &= ~kRingBits;
    }
  }
  slot.depth.store(static_cast<uint32_t>(kept),
                   std::memory_order_release);  // Pairs with `inspect`, as in push_span().
  return is_innermost;
}

struct TimedEndFields {
  shm::TimedEndRecord record;

  static size_t measure() { return sizeof record; }
  void write(char* out) const { shm::put(out, record); }
};

unsigned rings_that_take_timed_ends() {
  unsigned rings = 0;
  for (unsigned ring = 0; ring < shm::kMaxRings; ++ring) {
    if (process.segment.header().rings[ring].settings.load(std::memory_order_relaxed).takes_stalls != 0)
      rings |= 1U << ring;
  }
  return rings;
}

[[gnu::noinline]] void close_scope(const shmtrace_site* site, uint64_t token) {
  if (try_plain_path(*site, peek_route(*site), shm::kScopeEnd, 0, kFillNothing, Pop{token}) || !tracing())
    return;
  Recording recording(stack_mark());
  unsigned rings = token & kRingBits;
  if (recording.writer() != nullptr && !unwind_to_token(*recording.writer(), token)) {
    const uint64_t age = (token_of(recording.ticks(), kRingBits) - token) >> 8;
    TimedEndFields timed{{recording.ticks() - age, site->record, 0}};
    const unsigned timed_rings = rings & rings_that_take_timed_ends();
    recording.write(*site, shm::kTimedEndRecord, timed_rings, timed);
    rings &= ~timed_rings;
  }
  NoFields fields;
  recording.write(*site, site->record | shm::kScopeEnd, rings, fields);
}

// The same as Pop for a program of release 0.1, whose token has only the rings.
struct PopBySite : Pop {
  const shmtrace_site& site;

  bool is_simple(const Writer& writer, const shm::Route& route) {
    top = depth_of(writer) - 1;
    return top < shm::kMaxFrames && writer.slot->frames[top].record == site.record && route.rings() == token;
  }
};

[[gnu::noinline]] void leave(const shmtrace_site* site, uint32_t rings) {
  if (try_plain_path(*site, peek_route(*site), shm::kScopeEnd, 0, kFillNothing, PopBySite{{rings}, *site}) ||
      !tracing())
    return;
  Recording recording(stack_mark());
  NoFields fields;
  recording.write(*site, site->record | shm::kScopeEnd, rings, fields);
  if (recording.writer() != nullptr) unwind_to_scope(*recording.writer(), site->record);
}

}  // namespace

extern "C" SHMTRACE_I_API uint64_t shmtrace_begin2(shmtrace_site* site, uint64_t w0, uint64_t w1) {
  uint64_t token = 0;
  return try_record_words<Path::kFast>(*site, peek_route(*site), Push{*site, token}, w0, w1)
             ? token
             : begin_words(site, w0, w1);
}

extern "C" SHMTRACE_I_API uint64_t shmtrace_begin(shmtrace_site* site, const shmtrace_value* values) {
  uint64_t token = 0;
  return may_be_short(*site) && try_record_short(*site, values, site->field_count, Push{*site, token})
             ? token
             : begin_long(site, values);
}

extern "C" SHMTRACE_I_API void shmtrace_close(shmtrace_site* site, uint64_t token) {
  if (!try_fast_path(*site, peek_route(*site), shm::kScopeEnd, 0, kFillNothing, Pop{token}))
    close_scope(site, token);
}

extern "C" SHMTRACE_I_API void shmtrace_leave(shmtrace_site* site, uint32_t token) {
  const uint32_t rings = token & kRingBits;
  if (!try_fast_path(*site, peek_route(*site), shm::kScopeEnd, 0, kFillNothing, PopBySite{{rings}, *site}))
    leave(site, rings);
}

extern "C" SHMTRACE_I_API void shmtrace_end(shmtrace_site* site, const shmtrace_value* values) {
  if (!tracing()) return;
  Recording recording(stack_mark());
  // A session with no selector takes every end, even of a span that began on another thread or before it did.
  const shm::Route route = route_of(*site);
  unsigned rings = route.rings() & ~route.selective();
  if (recording.writer() != nullptr) {
    rings |= remove(
        *recording.writer(),
        [&](const Frame& frame) { return (frame.key & ~kRingBits) == (site->name_hash & kNameBits); },
        [](const Frame&) { return false; });
  }
  ListedFields fields(*site, values);
  recording.write(*site, site->record, rings & route.rings(), fields);
}

}  // namespace shmtrace::lib
