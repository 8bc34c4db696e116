// The entry points of SHMTRACE_EVENT, SHMTRACE_COUNTER and SHMTRACE_PRINTF.

#include "lib/core/event_path.h"

namespace shmtrace::lib {
namespace {

// Not inlined, so that an event which a filter rejects does not save the registers that writing needs.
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

[[gnu::noinline]] void record_words(const shmtrace_site* site, uint64_t w0, uint64_t w1, uint64_t w2 = 0,
                                    uint64_t w3 = 0) {
  const uint64_t words[] = {w0, w1, w2, w3, 0};
  PackedFields fields(*site, words);
  record(*site, fields);
}

// Each path is a function of its own, so that none saves registers that only a later one needs.
template <Path kPath, class... Words>
[[gnu::noinline]] void record_packed(const shmtrace_site* site, Words... words) {
  if (try_record_words<kPath>(*site, peek_route(*site), NothingMore{}, words...)) return;
  if constexpr (kPath == Path::kTwoSessions) {
    record_packed<Path::kPlain>(site, words...);
  } else {
    record_words(site, words...);
  }
}

[[gnu::noinline]] void record_listed(const shmtrace_site* site, const shmtrace_value* values) {
  if (try_record_listed<Path::kPlain>(*site, values, NothingMore{})) return;
  ListedFields fields(*site, values);
  record(*site, fields);
}

[[gnu::noinline]] void record_long(const shmtrace_site* site, const shmtrace_value* values) {
  if (!try_record_listed<Path::kFast>(*site, values, NothingMore{})) record_listed(site, values);
}

[[gnu::noinline]] void pretest_words(const shmtrace_site* site, uint64_t w0, uint64_t w1) {
  if (!pretest_of(*site).rejects(w0, w1)) record_words(site, w0, w1);
}

[[gnu::always_inline]] inline void record_short(shmtrace_site* site, const shmtrace_value* values,
                                                uint8_t count) {
  if (!try_record_short(*site, values, count, NothingMore{})) record_long(site, values);
}

[[gnu::noinline]] void record_several(shmtrace_site* site, const shmtrace_value* values) {
  record_short(site, values, site->field_count);
}

}  // namespace

// A marker with a selector never takes the fast path.
extern "C" SHMTRACE_I_API void shmtrace_emit2(shmtrace_site* site, uint64_t w0, uint64_t w1) {
  const shm::Route route = peek_route(*site);
  if (route.selective() != 0) [[unlikely]]
    return pretest_words(site, w0, w1);
  if (!try_record_words<Path::kFast>(*site, route, NothingMore{}, w0, w1))
    record_packed<Path::kTwoSessions>(site, w0, w1);
}

extern "C" SHMTRACE_I_API void shmtrace_emit4(shmtrace_site* site, uint64_t w0, uint64_t w1, uint64_t w2,
                                              uint64_t w3) {
  const shm::Route route = peek_route(*site);
  if (route.selective() == 0 ? !try_record_words<Path::kFast>(*site, route, NothingMore{}, w0, w1, w2, w3)
                             : !pretest_of(*site).rejects(w0, w1))
    record_packed<Path::kTwoSessions>(site, w0, w1, w2, w3);
}

extern "C" SHMTRACE_I_API void shmtrace_emit(shmtrace_site* site, const shmtrace_value* values) {
  if (!may_be_short(*site)) [[unlikely]]
    return record_long(site, values);
  // One string alone, such as a path or a query, is common enough to have a copy with no loop.
  if (site->field_count != 1) [[unlikely]]
    return record_several(site, values);
  record_short(site, values, 1);
}

}  // namespace shmtrace::lib
