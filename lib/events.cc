// The entry points of SHMTRACE_EVENT, SHMTRACE_COUNTER and SHMTRACE_PRINTF.

#include "lib/event_path.h"

namespace shmtrace::lib {
namespace {

constexpr auto kNothingMore = [](Writer&, uint8_t, uint64_t) {};

// Apart from the selection, so that a rejected event does not pay for this one's registers.
template <class Fields>
[[gnu::noinline]] void record_selected(const shmtrace_site& site, unsigned rings, Fields& fields,
                                       uintptr_t mark) {
  Recording(mark).write(site, site.record, rings, fields);
}

template <class Fields>
[[gnu::always_inline]] inline void record(const shmtrace_site& site, Fields& fields) {
  if (!tracing()) return;
  if (const unsigned rings = select_rings(site, fields)) record_selected(site, rings, fields, stack_mark());
}

[[gnu::noinline]] void record_words(const shmtrace_site* site, uint64_t w0, uint64_t w1, uint64_t w2,
                                    uint64_t w3) {
  const uint64_t words[] = {w0, w1, w2, w3, 0};
  PackedFields fields(*site, words);
  record(*site, fields);
}

}  // namespace

extern "C" SHMTRACE_I_API void shmtrace_emit2(shmtrace_site* site, uint64_t w0, uint64_t w1) {
  const auto fill = [=](char* out) { shm::put(shm::put(out, w0), w1); };
  if (!try_record(*site, site->record, site->step, 2 * sizeof w0, fill, kNothingMore))
    record_words(site, w0, w1, 0, 0);
}

extern "C" SHMTRACE_I_API void shmtrace_emit4(shmtrace_site* site, uint64_t w0, uint64_t w1, uint64_t w2,
                                              uint64_t w3) {
  const auto fill = [=](char* out) { shm::put(shm::put(shm::put(shm::put(out, w0), w1), w2), w3); };
  if (!try_record(*site, site->record, site->step, 4 * sizeof w0, fill, kNothingMore))
    record_words(site, w0, w1, w2, w3);
}

extern "C" SHMTRACE_I_API void shmtrace_emit(shmtrace_site* site, const shmtrace_value* values) {
  ListedFields fields(*site, values);
  if (route_of(*site).selective() == 0) {
    const size_t size = fields.measure();
    const auto fill = [&](char* out) { fields.write(out); };
    if (try_record(*site, site->record, shm::kOneEvent + sizeof(shm::RecordHeader) + size, size, fill,
                   kNothingMore))
      return;
  }
  record(*site, fields);
}

}  // namespace shmtrace::lib
