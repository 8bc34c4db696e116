// The entry points of spans. Each thread's open spans are also kept in its slot, where no overflow can reach
// them, so that `inspect` can show them and an end can follow its begin through a filter.

#include "lib/event_path.h"

namespace shmtrace::lib {
namespace {

using shm::Frame;
using shm::ThreadSlot;

constexpr uint32_t kRingBits = 0xff;
constexpr uint32_t kIsScope = 0x100;
constexpr uint32_t kNameBits = ~(kRingBits | kIsScope);

// The inner frames say more about a crash than the outer ones.
[[gnu::noinline, gnu::cold]] uint32_t forget_outer_frames(Writer& writer) {
  constexpr uint32_t kKept = shm::kMaxFrames * 3 / 4;
  ThreadSlot& slot = *writer.slot;
  for (const Frame& frame : std::span(slot.frames, shm::kMaxFrames - kKept)) {
    writer.forgotten_rings[slot.forgotten++ % std::size(writer.forgotten_rings)] = frame.key & kRingBits;
  }
  memmove(slot.frames, slot.frames + shm::kMaxFrames - kKept, kKept * sizeof(Frame));
  return kKept;
}

[[gnu::always_inline]] inline void push(Writer& writer, const shmtrace_site& site, unsigned rings,
                                        uint64_t ticks) {
  ThreadSlot& slot = *writer.slot;
  uint32_t depth = slot.depth.load(std::memory_order_relaxed);
  if (depth >= shm::kMaxFrames) [[unlikely]]
    depth = forget_outer_frames(writer);
  const uint32_t scope = site.kind == SHMTRACE_I_KIND_SCOPE ? kIsScope : 0;
  slot.frames[depth] = {site.record, (site.name_hash & kNameBits) | scope | rings, ticks};
  slot.depth.store(depth + 1, std::memory_order_release);
}

// Removes the innermost frame that `matches`, and those inside it that `went_with_it`. Returns the rings that
// took its begin, or 0 if there is none.
template <class Matches, class WentWithIt>
unsigned remove(Writer& writer, Matches matches, WentWithIt went_with_it) {
  ThreadSlot& slot = *writer.slot;
  const uint32_t depth = std::min(slot.depth.load(std::memory_order_relaxed), shm::kMaxFrames);
  for (uint32_t at = depth; at-- > 0;) {
    if (!matches(slot.frames[at])) continue;
    const unsigned rings = slot.frames[at].key & kRingBits;
    uint32_t kept = at;
    for (uint32_t inner = at + 1; inner < depth; ++inner) {
      if (!went_with_it(slot.frames[inner])) slot.frames[kept++] = slot.frames[inner];
    }
    slot.depth.store(kept, std::memory_order_release);
    return rings;
  }
  return slot.forgotten != 0 ? writer.forgotten_rings[--slot.forgotten % std::size(writer.forgotten_rings)]
                             : 0;
}

// Scopes inside this one that are still open were left by a longjmp.
void unwind_to_scope(Writer& writer, uint32_t record) {
  remove(
      writer, [&](const Frame& frame) { return frame.record == record; },
      [](const Frame& frame) { return (frame.key & kIsScope) != 0; });
}

template <class Fields>
[[gnu::always_inline]] inline uint32_t begin(const shmtrace_site& site, Fields& fields) {
  if (!tracing()) return 0;
  const unsigned rings = select_rings(site, fields);
  // A rejected BEGIN still needs its frame, or its END would take the frame of an outer span of that name.
  if (rings == 0 && site.kind == SHMTRACE_I_KIND_SCOPE) return 0;
  Recording recording(stack_mark());
  recording.write(site, site.record, rings, fields);
  if (recording.writer() != nullptr) push(*recording.writer(), site, rings, recording.ticks());
  return rings;
}

// For the fast path: pushes the span's frame, and sets `token` to the rings that took its begin.
auto pusher(const shmtrace_site& site, uint32_t& token) {
  return [&](Writer& writer, uint8_t rings, uint64_t ticks) {
    push(writer, site, rings, ticks);
    token = rings;
  };
}

[[gnu::noinline]] uint32_t begin_listed(const shmtrace_site* site, const shmtrace_value* values) {
  ListedFields fields(*site, values);
  return begin(*site, fields);
}

[[gnu::noinline]] uint32_t begin_words(const shmtrace_site* site, uint64_t w0, uint64_t w1) {
  const uint64_t words[] = {w0, w1, 0};
  PackedFields fields(*site, words);
  return begin(*site, fields);
}

[[gnu::noinline]] void leave(const shmtrace_site* site, uint32_t rings) {
  if (!tracing()) return;
  Recording recording(stack_mark());
  NoFields fields;
  recording.write(*site, site->record | shm::kScopeEnd, rings, fields);
  if (recording.writer() != nullptr) unwind_to_scope(*recording.writer(), site->record);
}

}  // namespace

extern "C" SHMTRACE_I_API uint32_t shmtrace_begin2(shmtrace_site* site, uint64_t w0, uint64_t w1) {
  uint32_t token = 0;
  return try_record_words(*site, peek_route(*site), pusher(*site, token), w0, w1) ? token
                                                                                  : begin_words(site, w0, w1);
}

extern "C" SHMTRACE_I_API uint32_t shmtrace_begin(shmtrace_site* site, const shmtrace_value* values) {
  uint32_t token = 0;
  return try_record_listed(*site, values, pusher(*site, token)) ? token : begin_listed(site, values);
}

extern "C" SHMTRACE_I_API void shmtrace_leave(shmtrace_site* site, uint32_t token) {
  uint32_t top = 0;
  const auto fill = [&](Writer& writer, char*, size_t) {
    top = writer.slot->depth.load(std::memory_order_relaxed) - 1;
    const bool is_innermost = top < shm::kMaxFrames && writer.slot->frames[top].record == site->record;
    return is_innermost && writer.route.rings() == token ? step_for(0) : 0;
  };
  const auto pop = [&](Writer& writer, uint8_t, uint64_t) {
    writer.slot->depth.store(top, std::memory_order_relaxed);
  };
  if (!try_record(*site, peek_route(*site), shm::kScopeEnd, 0, fill, pop)) leave(site, token);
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
