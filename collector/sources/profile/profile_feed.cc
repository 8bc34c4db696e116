// Defines the profiler's events.
#include "collector/sources/profile/profile_feed.h"

#include <array>
#include <utility>

#include "collector/drain/notes.h"
#include "shm/clock.h"

namespace shmtrace::collector {
namespace {

trace::EventClass sample_class(const char* name, trace::Role role) {
  trace::EventClass type;
  type.name = name;
  type.role = role;
  type.fields = {{"duration_ns", shm::FieldType::kU64},
                 {"stack", shm::FieldType::kU32, {}, trace::FieldRole::kStack}};
  return type;
}

}  // namespace

// A collector that is busy with rings comes by every millisecond, and each write has its cost.
KernelBatch ProfileFeed::take(Haste haste) {
  if (haste == Haste::kLast) return sampler_.finish();
  sampler_.start();
  const uint64_t now = shm::monotonic_ns();
  if (haste == Haste::kWhenDue && now < next_take_ns_) return {};
  next_take_ns_ = now + interval_ns() * 3 / 4;
  return sampler_.take(haste == Haste::kNow);
}

void ProfileFeed::write(trace::TraceWriter& writer, const KernelEvent& event) {
  if (std::exchange(chunk_, writer.chunk()) != chunk_) {
    cpu_class_ = writer.declare(sample_class(shm::names::kCpuSample, trace::Role::kOnCpu));
    sleep_class_ = writer.declare(sample_class(shm::names::kSleepSample, trace::Role::kOffCpu));
  }
  const std::array<shm::FieldValue, 2> values = {
      {{.bits = event.duration_ns}, {.bits = namer_.number_of(writer, event.stack)}}};
  writer.add(event.marker == shm::names::kCpuSample ? cpu_class_ : sleep_class_, event.time, values);
}

void ProfileFeed::introduce_process(trace::TraceWriter& writer, uint64_t time) {
  constexpr const char* kWays[] = {"", shm::names::kSleepsBySwitches, shm::names::kSleepsBySampling};
  Notes(writer).profiling(time, settings_.rate_hz, settings_.includes_kernel,
                          kWays[static_cast<size_t>(settings_.sleeps)]);
}

size_t ProfileFeed::size_of(const KernelEvent& event) const {
  if (event.stack.callers == nullptr) return sizeof event;
  return sizeof event + sizeof(SampledCallers) + sizeof(void*) * event.stack.callers->places.size();
}

}  // namespace shmtrace::collector
