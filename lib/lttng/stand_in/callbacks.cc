// What a prebuilt probe calls: it reserves an event, writes each field, and commits.

#include <lttng/ust-ringbuffer-context.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "lib/lttng/stand_in/event.h"
#include "lib/lttng/stand_in/readers.h"
#include "lib/lttng/stand_in/support.h"
#include "shm/bytes.h"

namespace shmtrace::stand_in {
namespace {

using Context = lttng_ust_ring_buffer_ctx;
using shm::FieldType;

Event& event_of(const Context* context) { return *static_cast<Event*>(context->client_priv); }
Draft& draft_of(const Context* context) { return *reinterpret_cast<Draft*>(context->priv); }
char* place_of(Draft& draft, const Step& step) { return reinterpret_cast<char*>(draft.values) + step.place; }

char* flag_of(Event& event) {
  return reinterpret_cast<char*>(reinterpret_cast<intptr_t>(&event.marker.site) + event.marker.site.flag);
}
bool is_selective(Event& event) { return __atomic_load_n(flag_of(event) + 1, __ATOMIC_RELAXED) != 0; }

[[gnu::noinline]] Draft* map_draft(DraftCache& cache, bool is_ours, size_t bytes) {
  const size_t size = std::bit_ceil(std::max<size_t>(sizeof(Draft) + bytes, 16384));
  auto* made = static_cast<Draft*>(allocate(size));
  if (made != nullptr) made->size = size;
  if (!is_ours) return made;
  if (cache.kept != nullptr) deallocate(cache.kept, cache.kept->size);
  cache = {made, made != nullptr};
  return made;
}

// Null if there is no memory. The fences order the steps for a signal handler that traces.
[[gnu::always_inline]] inline Draft* take_draft(size_t bytes) {
  DraftCache& cache = lttng_ust_urcu_reader->drafts;
  const bool is_ours = !std::exchange(cache.is_busy, true);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (is_ours && cache.kept != nullptr && sizeof(Draft) + bytes <= cache.kept->size) [[likely]]
    return cache.kept;
  return map_draft(cache, is_ours, bytes);
}

[[gnu::always_inline]] inline void give_back(Draft& draft) {
  DraftCache& cache = lttng_ust_urcu_reader->drafts;
  if (&draft != cache.kept) [[unlikely]]
    return deallocate(&draft, draft.size);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  cache.is_busy = false;
}

// A probe evaluates the fields that only filters see if `eval_filter` is set. Tools cannot set it, so this
// comes before the probe in a tracepoint's list, and ignores the tracepoint's arguments.
void follow_filters(void* common) {
  Event& event = *static_cast<Event*>(static_cast<lttng_ust_event_common*>(common)->child);
  const int wanted = is_selective(event) ? 1 : 0;
  if (__atomic_load_n(&event.common.eval_filter, __ATOMIC_RELAXED) != wanted)
    __atomic_store_n(&event.common.eval_filter, wanted, __ATOMIC_RELAXED);
}

// The runtime judges the event later. This keeps the unwritten fields in a draft, and leaves that for
// reserve() in the probe's context, whose size it zeroes to say so.
int keep_unwritten(const lttng_ust_event_common* common, const char* values, lttng_ust_probe_ctx* probe,
                   void*) {
  Event& event = *static_cast<Event*>(common->child);
  Draft* draft = take_draft(0);
  if (draft == nullptr) {
    shmtrace_lttng_lose(&event.marker.site);
    return LTTNG_UST_EVENT_FILTER_REJECT;
  }
  for (const Step& step : event.unwritten) {
    shmtrace_value value{shm::get<uint64_t>(values + step.source), UINT64_MAX};
    if (step.has_length) value = {shm::get<uint64_t>(values + step.source + sizeof(uint64_t)), value.bits};
    if (step.type == FieldType::kF32)
      value.bits = std::bit_cast<uint32_t>(float(std::bit_cast<double>(value.bits)));
    memcpy(place_of(*draft, step), &value, event.is_packed() ? shm::unit_size(step.type) : sizeof value);
  }
  *probe = {0, draft};
  return LTTNG_UST_EVENT_FILTER_ACCEPT;
}

[[gnu::always_inline]] inline int begin(Context* context, Draft* draft) {
  if (draft == nullptr) [[unlikely]] {
    shmtrace_lttng_lose(&event_of(context).marker.site);
    return -ENOMEM;
  }
  draft->step = event_of(context).steps;
  draft->next_byte = draft->bytes();
  context->priv = reinterpret_cast<lttng_ust_ring_buffer_ctx_private*>(draft);
  return 0;
}

size_t bytes_needed(const Context* context) {
  return std::min(context->data_size, event_of(context).most_bytes);
}

int reserve(Context* context) { return begin(context, take_draft(bytes_needed(context))); }

int reserve_with_unwritten(Context* context) {
  Event& event = event_of(context);
  if (context->probe_ctx->struct_size != 0) {
    // A filter that came after follow_filters() cannot judge this event, which is as old as the rule.
    if (is_selective(event)) return -EAGAIN;
    const int error = reserve(context);
    for (const Step& step : event.unwritten) {
      if (error == 0 && !event.is_packed()) shm::put(place_of(draft_of(context), step), shmtrace_value{});
    }
    return error;
  }
  auto* draft = static_cast<Draft*>(context->probe_ctx->ip);
  if (sizeof(Draft) + bytes_needed(context) <= draft->size) return begin(context, draft);
  Draft* larger = take_draft(bytes_needed(context));
  if (larger != nullptr) std::ranges::copy(draft->values, larger->values);
  give_back(*draft);
  return begin(context, larger);
}

template <class Integer>
[[gnu::always_inline]] inline Integer load(const void* from, const Step& step) {
  const auto bits = shm::get<Integer>(static_cast<const char*>(from));
  if (step.is_swapped) [[unlikely]]
    return Integer(__builtin_bswap64(bits) >> (64 - 8 * sizeof bits));
  return bits;
}

// Calls `use` with a scalar of `size` bytes, in the host's order.
template <class Use>
[[gnu::always_inline]] inline void with_scalar(const void* from, size_t size, const Step& step, Use use) {
  if (size == sizeof(uint32_t)) return use(load<uint32_t>(from, step));
  if (size == sizeof(uint64_t)) return use(load<uint64_t>(from, step));
  return size == sizeof(uint16_t) ? use(load<uint16_t>(from, step)) : use(load<uint8_t>(from, step));
}

void write_packed(Context* context, const void* from, size_t size, size_t /*alignment*/) {
  Draft& draft = draft_of(context);
  const Step& step = *draft.step++;
  with_scalar(from, size, step, [&](auto bits) { shm::put(place_of(draft, step), bits); });
}

// The value keeps its true size, from which the runtime marks it as cut.
void copy_bytes(Draft& draft, const void* from, size_t size) {
  const Step& step = *draft.step++;
  size_t copied = std::min(size, kMostCopied);
  // A negative length, here or in another field, has also made the probe reserve too little.
  if (size > PTRDIFF_MAX || copied > draft.room()) size = copied = size > PTRDIFF_MAX ? 0 : draft.room();
  const bool is_null = from == nullptr && size != 0;
  if (!is_null && copied != 0) memcpy(draft.next_byte, from, copied);
  const char* copy = is_null ? nullptr : std::exchange(draft.next_byte, draft.next_byte + copied);
  shm::put(place_of(draft, step), shmtrace_value{reinterpret_cast<uintptr_t>(copy),
                                                 size >> std::countr_zero(shm::unit_size(step.type))});
}

void write_listed(Context* context, const void* from, size_t size, size_t /*alignment*/) {
  Draft& draft = draft_of(context);
  if (shm::is_array(draft.step->type)) return copy_bytes(draft, from, size);
  const Step& step = *draft.step++;
  if (step.type == Step::kIgnored) return;
  with_scalar(from, size, step,
              [&](auto bits) { shm::put(place_of(draft, step), shm::extend_scalar(step.type, bits)); });
}

void write_text(Context* context, const char* text, size_t size) {
  copy_bytes(draft_of(context), text, text != nullptr && size <= PTRDIFF_MAX ? strnlen(text, size) : size);
}

// Its size counts the NUL.
void write_string(Context* context, const char* text, size_t size) { write_text(context, text, size - 1); }

void commit_two_words(Context* context) {
  Draft& draft = draft_of(context);
  const shmtrace_value words = draft.values[0];
  give_back(draft);
  shmtrace_emit2(&event_of(context).marker.site, words.bits, words.size);
}

void commit(Context* context) {
  Event& event = event_of(context);
  Draft& draft = draft_of(context);
  const shmtrace_value* values = draft.values;
  if (event.entry == Entry::kFourWords) {
    shmtrace_emit4(&event.marker.site, values[0].bits, values[0].size, values[1].bits, values[1].size);
  } else if (event.entry == Entry::kListed) {
    shmtrace_emit(&event.marker.site, values);
  } else {
    shmtrace_lttng_emit(&event.marker, values);
  }
  give_back(draft);
}

}  // namespace

void connect_probe(Event& event) {
  const bool has_unwritten = !event.unwritten.empty();
  event.operations = {sizeof event.operations,
                      nullptr,
                      has_unwritten ? reserve_with_unwritten : reserve,
                      event.entry == Entry::kTwoWords ? commit_two_words : commit,
                      event.is_packed() ? write_packed : write_listed,
                      write_string,
                      write_text};
  // A probe returns at once unless its session is active, and reads nothing else of that. So the session lies
  // over the marker's flag, in shared memory: the int that starts there is zero while the marker is off.
  auto* session = reinterpret_cast<lttng_ust_session*>(flag_of(event) - offsetof(lttng_ust_session, active));
  event.channel = {sizeof event.channel, nullptr, LTTNG_UST_CHANNEL_TYPE_BUFFER, &event.buffer, 1, session};
  event.buffer = {sizeof event.buffer, &event.channel, nullptr, &event.operations};
  event.common = {sizeof event.common, nullptr, LTTNG_UST_EVENT_TYPE_RECORDER, &event.recorder, 1, 0,
                  keep_unwritten};
  event.recorder = {sizeof event.recorder, &event.common, nullptr, &event.buffer};

  lttng_ust_tracepoint_probe* probe = event.probes;
  if (has_unwritten) *probe++ = {reinterpret_cast<void (*)()>(follow_filters), &event.common};
  *probe = {event.description->tp_class->probe_callback, &event.common};
}

}  // namespace shmtrace::stand_in
