// Brings LTTng-UST tracepoints together with their providers, as modules come and go.

#include "lib/core/attach.h"
#include "lib/core/catalogue.h"
#include "lib/core/parts.h"
#include "lib/lttng/lttng_events.h"
#include "lib/lttng/signature.h"
#include "lib/modules/modules.h"
#include "shm/rules.h"

namespace shmtrace::lib {
namespace {

// Guarded by the catalogue lock. Once a process is untraced its flags stay off, and it leaves this alone.
constinit shmtrace_lttng_module* modules = nullptr;

std::span<shmtrace_lttng_event* const> events_of(const shmtrace_lttng_module& module) {
  return {module.events, module.events_end};
}
std::span<shmtrace_lttng_point* const> points_of(const shmtrace_lttng_module& module) {
  return {module.points, module.points_end};
}

// `wanted` is a point or an event.
template <class Named>
shmtrace_lttng_event* find_event(const Named& wanted) {
  const std::string_view name = wanted.name;
  const auto hash = static_cast<uint32_t>(shm::hash_bytes(name));
  for (const shmtrace_lttng_module* module = modules; module != nullptr; module = module->next) {
    for (shmtrace_lttng_event* event : events_of(*module)) {
      if (event->site.name_hash == hash && name == event->name &&
          same_signature(wanted.signature, event->signature))
        return event;
    }
  }
  return nullptr;
}

shmtrace_lttng_link* link_of(shmtrace_lttng_event& event) {
  static_assert(offsetof(shmtrace_site, format) % alignof(shmtrace_lttng_link) == 0);
  return reinterpret_cast<shmtrace_lttng_link*>(&event.site.format);
}
shmtrace_lttng_event* twin_of(shmtrace_lttng_event& event) { return *link_of(event); }
// Pairs with the acquire in shmtrace_i_lttng_twin().
void set_twin(shmtrace_lttng_event& event, shmtrace_lttng_event* twin) {
  __atomic_store_n(link_of(event), twin, __ATOMIC_RELEASE);
}

// The event's module is not yet in the list. A provider with older headers may list another module's event.
void join_twins(shmtrace_lttng_event& event) {
  shmtrace_lttng_event* other =
      event.site.record != 0 && twin_of(event) == nullptr ? find_event(event) : nullptr;
  if (other == nullptr || other == &event || other->site.record == 0) return;
  set_twin(event, twin_of(*other) != nullptr ? twin_of(*other) : other);
  set_twin(*other, &event);
}

void leave_twins(shmtrace_lttng_event& event) {
  shmtrace_lttng_event* const next = twin_of(event);
  if (next == nullptr) return;
  shmtrace_lttng_event* previous = next;
  while (twin_of(*previous) != &event) previous = twin_of(*previous);
  set_twin(*previous, previous != next ? next : nullptr);
  set_twin(event, nullptr);
}

// A filter or a level may switch on only one of several providers. So their tracepoint gets a flag like that
// of SHMTRACE_ENABLED, which no filter affects, with the most severe of their levels. Null if there is no
// room.
const std::atomic<uint64_t>* route_for_twins(shmtrace_lttng_event& first) {
  shm::MarkerShape shape{shm::MarkerKind::kQuery, 0, first.site.level, 0, {}};
  for (shmtrace_lttng_event* event = twin_of(first); event != &first; event = twin_of(*event))
    shape.level = std::min(shape.level, event->site.level);
  shm::FixedText<shm::kMaxMarkerName + 2> text;
  const uint32_t first_new = catalogue_end();
  const uint32_t offset = add_marker(shape, text.add(first.name).add('\0').add('\0').view());
  if (catalogue_end() != first_new)
    shm::apply_rules(*process.control, process.segment, first_new, control_view());
  const auto* marker = process.segment.entry(offset, catalogue_end()).as<shm::MarkerEntry>();
  return marker != nullptr ? &marker->route : nullptr;
}

// `leaving` are the events of a module that is no longer in the list.
void bind_points(std::span<shmtrace_lttng_event* const> leaving) {
  for (const shmtrace_lttng_module* module = modules; module != nullptr; module = module->next) {
    for (shmtrace_lttng_point* point : points_of(*module)) {
      shmtrace_lttng_event* event = point->bound;
      if (point->linked == nullptr &&
          (event == nullptr || std::ranges::find(leaving, event) != leaving.end()))
        event = find_event(*point);
      bind(*point, event, event != nullptr && twin_of(*event) != nullptr ? route_for_twins(*event) : nullptr);
    }
  }
}

// Linked points keep their events, which the loader keeps for them, and so work in any destructor.
void remove_module(shmtrace_lttng_module* module) {
  module->remove = nullptr;
  if (!tracing()) return;
  const Locked locked(fork_local().catalogue_lock);
  shmtrace_lttng_module** link = &modules;
  while (*link != module) link = &(*link)->next;
  *link = module->next;
  for (shmtrace_lttng_event* event : events_of(*module)) leave_twins(*event);
  bind_points(events_of(*module));
}

}  // namespace

extern "C" SHMTRACE_I_API void shmtrace_lttng_add_module(shmtrace_lttng_module* module) {
  start_runtime();
  if (module->remove != nullptr || !tracing()) return;
  rescan_modules();
  register_events(events_of(*module));
  for (shmtrace_lttng_point* point : points_of(*module)) {
    // The loader goes by name alone, and may have given it another module's event.
    if (point->linked == nullptr || !same_signature(point->signature, point->linked->signature)) continue;
    // Its provider's constructor may be yet to run.
    if (is_unregistered(point->linked->site)) register_events({&point->linked, 1});
    bind(*point, point->linked);
  }
  const Locked locked(fork_local().catalogue_lock);
  for (shmtrace_lttng_event* event : events_of(*module)) join_twins(*event);
  module->next = modules;
  module->remove = remove_module;
  modules = module;
  bind_points({});
}

}  // namespace shmtrace::lib
