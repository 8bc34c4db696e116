// The collector's fast path: loops that copy events from a sub-buffer to the trace without decoding them.
//
// An event's payload is nearly the same bytes in the ring and in the trace. Only the header differs: the ring
// has a record id and ticks, and the trace has a class id and nanoseconds. So each loop looks up the class,
// converts the time with one multiplication, and copies the payload. It stops at anything else, such as a new
// marker, a cache miss, or a time that needs a long header. RingDecoder decodes that one record in full, and
// calls take() again.
//
// There is one loop for function calls, one for small events of scalars, and one for all others.
#include "collector/drain/packed_run.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "collector/drain/call_writer.h"
#include "collector/drain/stack_writer.h"
#include "shm/payload.h"

namespace shmtrace::collector {
namespace {

using shm::RecordHeader;
using shm::ShortCall;

// Converts a record's 32-bit ticks to nanoseconds. It is the run's Line, rebased at the last time record so
// that 64-bit arithmetic is enough. It is valid for up to `reach` ticks.
struct Ramp {
  explicit Ramp(const PackedRun& run)
      : start(run.line(run.base)),
        slope(static_cast<uint64_t>(run.line.slope)),
        fraction(static_cast<uint32_t>((run.base - run.line.origin.ticks) * slope)),
        reach(std::min(run.line.until - run.base, INT64_MAX / std::max<uint64_t>(slope, 1))) {}

  int64_t at(uint32_t ticks) const { return start + static_cast<int64_t>((fraction + ticks * slope) >> 32); }

  int64_t start;
  uint64_t slope;
  uint64_t fraction;
  uint64_t reach;
};

// A copy of constant size is faster than one of the exact size, and both buffers have slack at the end.
char* copy_bytes(char* out, const char* in, size_t size) {
  if (size <= trace::TraceWriter::kOverrun) [[likely]] {
    std::memcpy(out, in, trace::TraceWriter::kOverrun);
  } else {
    std::memcpy(out, in, size);
  }
  return out + size;
}

// Copies a payload that has strings or arrays, and advances `out`. Returns its end in the ring, or null if a
// value needs the slow path: it is null, truncated, empty or damaged.
const char* copy_varying(const RecordType& type, const char* in, const char* end, char*& out) {
  for (const RecordType::Step& step : type.plan) {
    if (end - in < step.scalar_bytes) return nullptr;
    out = copy_bytes(out, in, step.scalar_bytes);
    in += step.scalar_bytes;
    if (step.then == shm::FieldType{}) break;
    const uint32_t size = trace::get<uint32_t>(in);
    in += sizeof size;
    if (size > shm::kMaxFieldBytes || end - in < size || (size & (step.unit - 1U)) != 0) return nullptr;
    if (step.then == shm::FieldType::kString) {
      if (size == 0 || std::memchr(in, 0, size) != nullptr) return nullptr;
      out = trace::put(copy_bytes(out, in, size), '\0');
    } else if (type.stack_ids != nullptr && &step == &type.plan.back()) {
      const uint32_t* stack = type.stack_ids->find({in, size});
      if (stack == nullptr) return nullptr;
      out = trace::put(out, *stack);
    } else {
      out = copy_bytes(trace::put(out, size >> std::countr_zero(step.unit)), in, size);
    }
    in += size;
  }
  return in;
}

// The two loops that can put a CPU before the fields have a copy for that, which takes these.
template <bool kWithCpu>
uint32_t class_in(const RecordType& type) {
  return kWithCpu ? type.class_id_with_cpu : type.class_id;
}
template <bool kWithCpu>
char* fields_at(const trace::TraceWriter::Packer& out, int32_t cpu) {
  return kWithCpu ? trace::put(out.payload(), trace::CpuNumber(cpu)) : out.payload();
}

// Packs function entries and exits, replacing each address with its cached number. Like the other loops, it
// works on a local copy of the packer so that its state stays in registers.
template <bool kWithCpu>
[[gnu::noinline]] void pack_calls(PackedRun& run, std::span<const RecordType> types,
                                  trace::TraceWriter::Packer& packer) {
  const RecordType* pair = run.window.record + size_t{1} < types.size() ? &types[run.window.record] : nullptr;
  if (pair == nullptr || pair[0].function_ids == nullptr || pair[1].function_ids == nullptr) return;
  const uint32_t classes[] = {class_in<kWithCpu>(pair[0]), class_in<kWithCpu>(pair[1])};
  if (classes[0] == RecordType::kNone || classes[1] == RecordType::kNone) return;
  const int32_t cpu = run.cpu;
  const FunctionIds& ids = *pair[0].function_ids;
  const Ramp ramp(run);
  const uint64_t top = run.window.top;
  const char* const last = run.end - sizeof(RecordHeader);
  const char* at = run.at;
  trace::TraceWriter::Packer out = packer;
  const uint32_t record = run.window.record;
  while (at <= last) {
    const auto header = trace::get<RecordHeader>(at);
    const char* next = at + sizeof header;
    uint64_t address = ShortCall::function(header.id, top);
    if (header.id < ShortCall::kMark) [[unlikely]] {
      if ((header.id & ~shm::kScopeEnd) != record || next > last) break;
      address = trace::get<uint64_t>(next);
      next += sizeof address;
    }
    const uint32_t* function = ids.find(address);
    const uint64_t time = std::max<int64_t>(ramp.at(header.ticks), out.last_time);
    if (function == nullptr || header.ticks > ramp.reach || !out.can_follow(time)) break;
    out.add(classes[header.id & shm::kScopeEnd], time, trace::put(fields_at<kWithCpu>(out, cpu), *function));
    at = next;
  }
  out.events += (out.cursor - packer.cursor) /
                (trace::kCompactHeaderBytes + (kWithCpu ? sizeof(trace::CpuNumber) : 0) + sizeof(uint32_t));
  run.at = at;
  packer = out;
}

// Packs events of up to kWidth bytes of scalars. Finding the next event through this one's type would take
// two dependent loads. So the loop assumes that the size is the same as before, and checks that in a branch
// which the CPU can predict.
template <size_t kWidth>
[[gnu::noinline]] void pack_small_events(PackedRun& run, std::span<const RecordType> types,
                                         trace::TraceWriter::Packer& packer) {
  static_assert(kWidth <= std::min<size_t>(trace::TraceWriter::kOverrun, shm::kPayloadSlack));
  const Ramp ramp(run);
  const char* at = run.at;
  trace::TraceWriter::Packer out = packer;
  const auto leave = [&]() __attribute__((always_inline)) {
    run.at = at;
    packer = {out.cursor, out.last_time, out.events};
  };
  for (uint64_t size = 0;;) {
    const auto id = trace::get<uint32_t>(at);
    if (id >= types.size()) return leave();
    const uint32_t class_id = types[id].class_id;
    if (types[id].packed_size != size) [[unlikely]] {
      size = types[id].packed_size;
      if (size > kWidth) return leave();
    }
    asm("" : "+r"(size));  // Stops the compiler from using the loaded size instead.
    const char* const last = run.end - sizeof(RecordHeader) - size;
    do {
      const uint32_t ticks = trace::get<RecordHeader>(at).ticks;
      if (at > last || ticks > ramp.reach) [[unlikely]]
        return leave();
      const uint64_t time = ramp.at(ticks);
      if (!out.can_follow(time)) [[unlikely]]
        return leave();
      std::memcpy(out.payload(), at + sizeof(RecordHeader), kWidth);
      out.add(class_id, time, out.payload() + size);
      ++out.events;
      at += sizeof(RecordHeader) + size;
    } while (trace::get<uint32_t>(at) == id);
  }
}

// Packs events of any size, with strings, arrays and cached call stacks.
template <bool kWithCpu>
[[gnu::noinline]] void pack_any_events(PackedRun& run, std::span<const RecordType> types,
                                       trace::TraceWriter::Packer& packer) {
  const Ramp ramp(run);
  const char* const end = run.end;
  const char* at = run.at;
  trace::TraceWriter::Packer out = packer;
  while (end - at >= static_cast<ptrdiff_t>(sizeof(RecordHeader))) {
    const auto header = trace::get<RecordHeader>(at);
    if (header.id >= types.size() || header.ticks > ramp.reach) break;
    const RecordType& type = types[header.id];
    const uint64_t time = std::max<int64_t>(ramp.at(header.ticks), out.last_time);
    if (!out.can_follow(time) || (kWithCpu && type.class_id_with_cpu == RecordType::kNone)) break;
    const char* in = at + sizeof header;
    char* written = fields_at<kWithCpu>(out, run.cpu);
    if (const uint32_t size = type.packed_size; size <= shm::kMaxFields * sizeof(uint64_t)) {
      if (end - in < size) break;
      written = copy_bytes(written, in, size);
      in += size;
    } else if (type.plan.empty() || (in = copy_varying(type, in, end, written)) == nullptr) {
      break;
    }
    out.add(class_in<kWithCpu>(type), time, written);
    ++out.events;
    at = in;
  }
  run.at = at;
  packer = out;
}

// Counts bypassed events without writing them, for a sink that has no trace.
void skip(PackedRun& run, std::span<const RecordType> types) {
  const Ramp ramp(run);
  while (run.end - run.at >= static_cast<ptrdiff_t>(sizeof(RecordHeader))) {
    const auto header = trace::get<RecordHeader>(run.at);
    const bool is_short = header.id >= ShortCall::kMark;
    const uint32_t id = is_short ? run.window.record | (header.id & shm::kScopeEnd) : header.id;
    if (id >= types.size() || types[id].packed_size == RecordType::kNone || header.ticks > ramp.reach) return;
    const size_t size = sizeof header + (is_short ? 0 : types[id].packed_size);
    if (size > static_cast<size_t>(run.end - run.at)) return;
    run.time = std::max(run.time, ramp.at(header.ticks));
    run.at += size;
    ++run.events;
  }
}

}  // namespace

void PackedRun::take(std::span<const RecordType> types, trace::TraceWriter* writer) {
  if (base > line.until) return;
  if (writer == nullptr) return skip(*this, types);
  trace::TraceWriter::Packer packer = writer->begin_packing();
  if (packer.last_time != static_cast<uint64_t>(time)) return;
  for (const char* before = nullptr; std::exchange(before, at) != at && at < end;) {
    if (const auto id = trace::get<uint32_t>(at);
        id >= ShortCall::kMark || (id & ~shm::kScopeEnd) == window.record) {
      cpu >= 0 ? pack_calls<true>(*this, types, packer) : pack_calls<false>(*this, types, packer);
      continue;
    }
    if (cpu >= 0) {
      pack_any_events<true>(*this, types, packer);
      continue;
    }
    pack_small_events<trace::TraceWriter::kOverrun / 2>(*this, types, packer);
    if (at == before) pack_small_events<trace::TraceWriter::kOverrun>(*this, types, packer);
    if (at == before) pack_any_events<false>(*this, types, packer);
  }
  writer->end_packing(packer);
  time = static_cast<int64_t>(packer.last_time);
  events = packer.events;
}

}  // namespace shmtrace::collector
