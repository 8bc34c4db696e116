// Explains why a trace has no allocations, locks, context switches or samples.
#include "trace/query/resources.h"

#include <fmt/core.h>
#include <array>
#include <stdexcept>

#include "base/log.h"
#include "trace/model/fields.h"

namespace shmtrace::trace {
namespace {

struct ResourceNames {
  const char* option;
  const char* preload;
  const char* plural;
  const char* none_selected;
  const char* none_happened;
};

constexpr std::array<ResourceNames, 5> kResourceNames = {{
    {"--malloc", "/libshmtrace-malloc.so", "allocations", "no allocation is selected",
     "nothing was allocated while malloc:* was on"},
    {"--locks", "/libshmtrace-locks.so", "locks", "no wait for a lock is selected",
     "no thread had to wait for a pthread lock while lock:* was on"},
    {"--sched", nullptr, "scheduling events", "no scheduling event is selected", "no thread was switched"},
    {"--profile", nullptr, "samples", "no sample is selected", "no thread ran for long enough to be sampled"},
    {"--profile --off-cpu", nullptr, "stacks of sleeping threads", "no sleep is selected",
     "no thread was seen asleep"},
}};

bool is_event_of(Resource resource, const Event& event) {
  const EventClass& type = *event.type;
  if (resource == Resource::kCpuSamples) return type.role == Role::kOnCpu || type.role == Role::kProfiling;
  if (resource == Resource::kSleepSamples)
    return type.role == Role::kOffCpu ||
           (type.role == Role::kProfiling && !text_of(event, "off_cpu").empty());
  if (resource == Resource::kScheduling) return is_switch(type);
  return starts_with(type, resource == Resource::kLocks ? FieldRole::kLock : FieldRole::kBlock);
}

bool tells_of_module(const Event& event, const char* ending) {
  const Role role = event.type->role;
  return ending != nullptr && role >= Role::kModule && role <= Role::kModuleUnload &&
         text_of(event, "path").ends_with(ending);
}

}  // namespace

bool has_resource(Resource resource, const SelectedReader& reader) {
  const ResourceNames& names = kResourceNames[size_t(resource)];
  const auto whole = reader.unselected();
  while (const Record* record = whole->next()) {
    const auto* event = std::get_if<Event>(record);
    if (event != nullptr && (is_event_of(resource, *event) || tells_of_module(*event, names.preload)))
      return true;
  }
  return false;
}

void explain_absence(Resource resource, const SelectedReader& reader) {
  const ResourceNames& names = kResourceNames[size_t(resource)];
  if (has_resource(resource, reader))
    return base::log_info(reader.takes_everything() ? names.none_happened : names.none_selected);
  throw std::runtime_error(fmt::format("there are no {} in the trace; record them with 'shmtrace record {}'",
                                       names.plural, names.option));
}

}  // namespace shmtrace::trace
