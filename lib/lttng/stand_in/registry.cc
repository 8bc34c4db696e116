// Brings prebuilt tracepoints together with their providers, as modules come and go.
//
// A tracepoint's `state` lies in the program's own memory, where only a thread of ours could change it. So it
// is set for as long as there is a provider, and the probe tests the marker's flag.

#include <algorithm>
#include <cstring>
#include <span>

#include "lib/lttng/signature.h"
#include "lib/lttng/stand_in/event.h"
#include "lib/lttng/stand_in/readers.h"
#include "lib/lttng/stand_in/support.h"

namespace shmtrace::stand_in {
namespace {

using Probe = lttng_ust_tracepoint_probe;

/// The start of a mapping that goes on with its events.
struct Provider {
  Provider* next;
  size_t size;
  const char* name;
  std::span<Event*> events;
};

struct Module {
  Module* next;
  std::span<lttng_ust_tracepoint* const> points;
};

// Guarded by the RegistryLock.
constinit Provider* providers = nullptr;
constinit Module* modules = nullptr;

constinit Provider refused_provider{};

template <class Node>
void unlink(Node*& list, Node* node) {
  Node** link = &list;
  while (*link != node) link = &(*link)->next;
  *link = node->next;
}

template <class Visit>
void for_each_event_of(const lttng_ust_tracepoint& point, Visit visit) {
  for (const Provider* provider = providers; provider != nullptr; provider = provider->next) {
    if (strcmp(provider->name, point.provider_name) != 0) continue;
    for (Event* event : provider->events) {
      if (strcmp(event->description->event_name, point.event_name) == 0 &&
          lib::same_signature(event->description->tp_class->signature, point.signature))
        visit(*event);
    }
  }
}

std::span<Probe> probes_in(Probe* list) {
  Probe* end = list;
  while (end != nullptr && end->func != nullptr) ++end;
  return {list, end};
}

// A list for several providers has a mapping of its own. Its last entry says so, by pointing at it.
Probe* list_probes(const lttng_ust_tracepoint& point) {
  Probe* single = nullptr;
  size_t count = 0;
  for_each_event_of(point, [&](Event& event) { count += probes_in(single = event.probes).size(); });
  if (count == probes_in(single).size()) return single;
  auto* list = static_cast<Probe*>(allocate((count + 1) * sizeof(Probe)));
  if (list == nullptr) return single;
  Probe* end = list;
  for_each_event_of(point, [&](Event& event) { end = std::ranges::copy(probes_in(event.probes), end).out; });
  end->data = list;
  return list;
}

// The release pairs with the tracepoint's load of `probes`.
void set_probes(lttng_ust_tracepoint& point, Probe* list) {
  const std::span<Probe> old = probes_in(__atomic_exchange_n(&point.probes, list, __ATOMIC_RELEASE));
  __atomic_store_n(&point.state, list != nullptr ? 1 : 0, __ATOMIC_RELAXED);
  if (old.empty() || old.data()[old.size()].data != old.data()) return;
  if (synchronize()) deallocate(old.data(), (old.size() + 1) * sizeof(Probe));
}

void bind_points_of(const Provider& provider) {
  for (const Module* module = modules; module != nullptr; module = module->next) {
    for (lttng_ust_tracepoint* point : module->points) {
      if (strcmp(point->provider_name, provider.name) == 0) set_probes(*point, list_probes(*point));
    }
  }
}

// The loader gives one tracepoint to all the modules that define it.
bool is_in_a_module(const lttng_ust_tracepoint* point) {
  for (const Module* module = modules; module != nullptr; module = module->next) {
    if (std::ranges::find(module->points, point) != module->points.end()) return true;
  }
  return false;
}

// Lists the provider's markers, and keeps the events that got one. None does in a process that is not traced.
void list_markers(Provider& provider, std::span<shmtrace_lttng_event*> markers) {
  std::ranges::transform(provider.events, markers.begin(), [](Event* event) { return &event->marker; });
  shmtrace_lttng_module module{
      markers.data(), markers.data() + provider.events.size(), nullptr, nullptr, nullptr, nullptr};
  shmtrace_lttng_add_module(&module);
  if (module.remove != nullptr) module.remove(&module);
  const auto unlisted =
      std::ranges::remove(provider.events, 0U, [](Event* event) { return event->marker.site.record; });
  provider.events = provider.events.first(provider.events.size() - unlisted.size());
  for (Event* event : provider.events) connect_probe(*event);
}

Provider* make_provider(const lttng_ust_probe_desc& description) {
  const std::span events(description.event_desc, description.nr_events);
  size_t size = sizeof(Provider) + 2 * events.size() * sizeof(void*);
  for (const lttng_ust_event_desc* event : events) size += size_of_event(*event);
  auto* provider = static_cast<Provider*>(allocate(size));
  if (provider == nullptr) return nullptr;
  auto* const first = reinterpret_cast<Event**>(provider + 1);
  auto* const markers = reinterpret_cast<shmtrace_lttng_event**>(first + events.size());
  auto* memory = reinterpret_cast<char*>(markers + events.size());
  Event** last = first;
  for (const lttng_ust_event_desc* event : events) {
    if (Event* made = describe_event(*event, memory)) *last++ = made;
    memory += size_of_event(*event);
  }
  *provider = {nullptr, size, description.provider_name, {first, last}};
  list_markers(*provider, {markers, events.size()});
  return provider;
}

}  // namespace

// A null result would make the program abort.
SHMTRACE_EXPORT lttng_ust_registered_probe* lttng_ust_probe_register(
    const lttng_ust_probe_desc* description) {
  Provider* provider = &refused_provider;
  if (description->major != LTTNG_UST_PROVIDER_MAJOR) {
    shm::FixedText<20> version;
    warn({"provider '", description->provider_name, "' runs untraced: it was built for version ",
          version.add_number(description->major).view(),
          " of LTTng-UST's provider interface, and the stand-in has version 3, that of LTTng-UST 2.13",
          "; rebuild it"});
  } else if (Provider* made = make_provider(*description)) {
    const RegistryLock lock;
    Provider** last = &providers;
    while (*last != nullptr) last = &(*last)->next;
    *last = provider = made;
    bind_points_of(*provider);
  } else {
    warn({"provider '", description->provider_name, "' runs untraced: there is no memory for it"});
  }
  return reinterpret_cast<lttng_ust_registered_probe*>(provider);
}

SHMTRACE_EXPORT void lttng_ust_probe_unregister(lttng_ust_registered_probe* registered) {
  auto* provider = reinterpret_cast<Provider*>(registered);
  if (provider == nullptr || provider == &refused_provider) return;
  const RegistryLock lock;
  unlink(providers, provider);
  bind_points_of(*provider);
  if (synchronize()) deallocate(provider, provider->size);
}

SHMTRACE_EXPORT int lttng_ust_tracepoint_module_register(lttng_ust_tracepoint* const* points, int count) {
  auto* module = static_cast<Module*>(allocate(sizeof(Module)));
  if (module == nullptr) return -ENOMEM;
  const RegistryLock lock;
  *module = {modules, {points, size_t(count)}};
  modules = module;
  for (lttng_ust_tracepoint* point : module->points) set_probes(*point, list_probes(*point));
  return 0;
}

SHMTRACE_EXPORT int lttng_ust_tracepoint_module_unregister(lttng_ust_tracepoint* const* points) {
  const RegistryLock lock;
  Module* module = modules;
  while (module != nullptr && module->points.data() != points) module = module->next;
  if (module == nullptr) return 0;
  unlink(modules, module);
  for (lttng_ust_tracepoint* point : module->points) {
    if (!is_in_a_module(point)) set_probes(*point, nullptr);
  }
  deallocate(module, sizeof(Module));
  return 0;
}

// Told that destructors are on, a module would close this library at exit, and clear the pointers through
// which other threads may still be calling it.
SHMTRACE_EXPORT int lttng_ust_tp_get_destructors_state() { return 0; }
SHMTRACE_EXPORT void lttng_ust_tp_disable_destructors() {}

SHMTRACE_EXPORT int lttng_ust_tracepoint_provider_register(const char* provider, const char* event,
                                                           void (*)(), void*, const char*) {
  warn({"the program's own callback for ", provider, ":", event,
        " is never called: the stand-in serves only providers"});
  return -ENOSYS;
}
SHMTRACE_EXPORT int lttng_ust_tracepoint_provider_unregister(const char*, const char*, void (*)(), void*) {
  return -ENOSYS;
}
SHMTRACE_EXPORT int lttng_ust_tp_probe_register_queue_release() { return -ENOSYS; }
SHMTRACE_EXPORT int lttng_ust_tp_probe_unregister_queue_release() { return -ENOSYS; }
SHMTRACE_EXPORT const char* lttng_ust_strerror(int code) {
  return code == 0 ? "Success" : strerror(code < 0 ? -code : code);
}

// Programs look this up to learn whether LTTng-UST is there.
extern "C" {
[[gnu::visibility("default")]] constinit int lttng_ust_loaded = 1;
}

}  // namespace shmtrace::stand_in
