// Brings LTTng-UST tracepoints together with their providers, as modules come and go.

#include "lib/core/attach.h"
#include "lib/core/parts.h"
#include "lib/lttng/lttng_events.h"
#include "lib/modules/modules.h"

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

// In C, `bool` has become `_Bool` before it is made into text.
bool same_signature(std::string_view a, std::string_view b) {
  const auto take_bool = [](std::string_view& text) {
    return shm::take_prefix(text, "_Bool") || shm::take_prefix(text, "bool");
  };
  while (!a.empty() && !b.empty()) {
    const bool is_bool = take_bool(a);
    if (is_bool != take_bool(b)) return false;
    if (is_bool) continue;
    if (a[0] != b[0]) return false;
    a.remove_prefix(1);
    b.remove_prefix(1);
  }
  return a.empty() && b.empty();
}

shmtrace_lttng_event* find_event(const shmtrace_lttng_point& point) {
  const std::string_view name = point.name;
  const auto hash = static_cast<uint32_t>(shm::hash_bytes(name));
  for (const shmtrace_lttng_module* module = modules; module != nullptr; module = module->next) {
    for (shmtrace_lttng_event* event : events_of(*module)) {
      if (event->site.name_hash == hash && name == event->name &&
          same_signature(point.signature, event->signature))
        return event;
    }
  }
  return nullptr;
}

// `leaving` are the events of a module that is no longer in the list.
void bind_dynamic_points(std::span<shmtrace_lttng_event* const> leaving) {
  for (const shmtrace_lttng_module* module = modules; module != nullptr; module = module->next) {
    for (shmtrace_lttng_point* point : points_of(*module)) {
      if (point->linked != nullptr) continue;
      if (point->bound == nullptr || std::find(leaving.begin(), leaving.end(), point->bound) != leaving.end())
        bind(*point, find_event(*point));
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
  bind_dynamic_points(events_of(*module));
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
  module->next = modules;
  module->remove = remove_module;
  modules = module;
  bind_dynamic_points({});
}

}  // namespace shmtrace::lib
