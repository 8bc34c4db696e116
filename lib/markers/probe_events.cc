// The fast path for the events of --probe and --usdt. It may use no vector register, which test/patch checks.

// clang-format off
#include "lib/core/general_registers.h"
// clang-format on

#include "lib/core/event_path.h"
#include "lib/core/patch_support.h"
#include "lib/markers/span_frames.h"

namespace shmtrace::lib {
namespace {

// Pushes a begin's frame, or pops an end's if that is the innermost.
struct KeepSpans {
  const shmtrace_site& site;

  bool is_simple(const Writer& writer, const shm::Route& /*route*/) const {
    const uint32_t depth = depth_of(writer);
    if (site.kind != SHMTRACE_I_KIND_END)
      return site.kind == SHMTRACE_I_KIND_EVENT || depth < shm::kMaxFrames;
    return depth - 1 < shm::kMaxFrames &&
           (writer.slot->frames[depth - 1].key & ~kRingBits) == (site.name_hash & kNameBits);
  }
  void finish(Writer& writer, const shm::Route& route, uint64_t ticks) const {
    if (site.kind == SHMTRACE_I_KIND_BEGIN) push_span(writer, depth_of(writer), site, route.rings(), ticks);
    if (site.kind == SHMTRACE_I_KIND_END)
      writer.slot->depth.store(depth_of(writer) - 1, std::memory_order_relaxed);
  }
};

}  // namespace

extern "C" [[gnu::flatten]] SHMTRACE_I_API bool shmtrace_patched_try_record(const shmtrace_site* site,
                                                                            const shmtrace_value* values) {
  if (!SHMTRACE_GENERAL_REGISTERS_ONLY) return false;
  const auto fill = [&](Writer&, char* out, size_t) {
    for (size_t field = 0; field < site->field_count; ++field) {
      shm::put(out, values[field].bits);
      out += shm::unit_size(shm::FieldType(site->types[field]));
    }
    return site->step;
  };
  const shm::Route route = peek_route(*site);
  return try_fast_path(*site, route, 0, kRoomForScalars, fill, KeepSpans{*site}) ||
         try_two_sessions(*site, route, 0, kRoomForScalars, fill, KeepSpans{*site});
}

}  // namespace shmtrace::lib
