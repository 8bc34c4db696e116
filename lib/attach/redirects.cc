// Rewrites GOT entries, and pointers that the loader initialised, each with one atomic store.
//
// A word is changed only if it leads to the very function that the replacement forwards to. So whichever of
// the two a call reaches, at any moment, the same function does the work.
#include "lib/attach/redirects.h"

#include <dlfcn.h>

#include <algorithm>
#include <bitset>
#include <cstring>
#include <string_view>
#include <utility>

#include "lib/attach/imports.h"
#include "lib/attach/mapped_list.h"

namespace shmtrace::lib {
namespace {

struct Redirect {
  const void* owner;
  const char* name;
  void* original;
  void* replacement;
  bool is_chosen;
};

// A GOT entry that had not been bound yet, and the address in the PLT that it held.
struct LazySlot {
  void** slot;
  void* unbound;
};

constinit MappedList<Redirect> redirects;
constinit MappedList<LazySlot> lazy_slots;
constinit uint64_t loads_seen = 0;
// A set bit for each hash of a redirect's name. It spares nearly all of a large program's imports a search.
constinit std::bitset<4096> name_filter;

size_t filter_bit(const char* name) {
  size_t hash = 0;
  for (size_t i = 0; i < 12 && name[i] != '\0'; ++i) hash = hash * 31 + static_cast<uint8_t>(name[i]);
  return hash % name_filter.size();
}

Redirect* redirect_named(const char* name) {
  if (!name_filter[filter_bit(name)]) return nullptr;
  for (Redirect& redirect : redirects.items()) {
    if (strcmp(redirect.name, name) == 0) return &redirect;
  }
  return nullptr;
}

bool is_ours(const LoadedModule& module) {
  const char* slash = strrchr(module.path, '/');
  return slash != nullptr && std::string_view(slash + 1).starts_with("libshmtrace");
}

// For a GOT entry that may not be bound yet.
bool would_bind_to_original(const LoadedModule& module, const Imports& imports, const Import& import) {
  // glibc also has these two for an older layout of pthread_cond_t, and dlsym gives only the newer.
  const std::string_view name = import.name;
  if ((name == "pthread_cond_wait" || name == "pthread_cond_timedwait") &&
      imports.version_of(import) != "GLIBC_2.3.2")
    return false;
  return look_up_from(module, import.name, RTLD_DEFAULT) == dlsym(RTLD_DEFAULT, import.name);
}

LazySlot* lazy_slot_at(void** slot) {
  const auto found = std::ranges::find(lazy_slots.items(), slot, &LazySlot::slot);
  return found != lazy_slots.items().end() ? &*found : nullptr;
}

// Writes a module's words, and opens the pages that the loader made read-only after relocating them.
class SlotWriter {
 public:
  explicit SlotWriter(const LoadedModule& module) : module_(module) {}

  /// Does nothing if the word has changed meanwhile.
  void replace(void** slot, void* from, void* to) {
    const auto address = reinterpret_cast<uintptr_t>(slot);
    if (module_.part_at(address, PT_GNU_RELRO) != nullptr ? pages_.open(address) : is_writable(address)) {
      __atomic_compare_exchange_n(slot, &from, to, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    } else {
      ++unwritable_;
    }
  }
  uint32_t unwritable() const { return unwritable_; }

 private:
  const LoadedModule& module_;
  PageOpener pages_{PROT_READ};
  uint32_t unwritable_ = 0;
};

uint32_t redirect_module(const LoadedModule& module) {
  const Imports imports(module);
  SlotWriter writer(module);
  imports.for_each([&](const Import& import) {
    const Redirect* redirect = redirect_named(import.name);
    if (redirect == nullptr || !redirect->is_chosen) return;
    void* value = __atomic_load_n(import.slot, __ATOMIC_SEQ_CST);
    const bool is_unbound = value != redirect->original && import.may_be_lazy && module.holds(value);
    if (is_unbound ? !would_bind_to_original(module, imports, import) : value != redirect->original) return;
    // An earlier module may have had a slot at this address.
    if (LazySlot* known = lazy_slot_at(import.slot)) {
      known->unbound = value;
    } else if (is_unbound) {
      lazy_slots.add({import.slot, value});
    }
    writer.replace(import.slot, value, redirect->replacement);
    // Another thread may have bound it just now.
    if (is_unbound) writer.replace(import.slot, redirect->original, redirect->replacement);
  });
  return writer.unwritable();
}

uint32_t restore_module(const LoadedModule& module) {
  SlotWriter writer(module);
  Imports(module).for_each([&](const Import& import) {
    const Redirect* redirect = redirect_named(import.name);
    if (redirect == nullptr || __atomic_load_n(import.slot, __ATOMIC_SEQ_CST) != redirect->replacement)
      return;
    const LazySlot* lazy = lazy_slot_at(import.slot);
    writer.replace(import.slot, redirect->replacement, lazy != nullptr ? lazy->unbound : redirect->original);
  });
  return writer.unwritable();
}

}  // namespace

void* find_definition(const char* name) {
  void* found = dlsym(RTLD_DEFAULT, name);
  const std::span<const LoadedModule> modules = list_modules().all;
  if (modules.empty()) return nullptr;
  if (!modules[0].holds(found) || !Imports(modules[0]).has_stand_in_for(name)) return found;
  // The stand-in jumps through a GOT entry that we are about to redirect, so forwarding to it would never
  // end.
  return look_up_from(modules[0], name, RTLD_NEXT);
}

bool is_imported(const char* name) {
  bool found = false;
  for (const LoadedModule& module : list_modules().all) {
    if (!is_ours(module))
      Imports(module).for_each([&](const Import& import) { found |= strcmp(import.name, name) == 0; });
  }
  return found;
}

void offer_redirect(const void* owner, const char* name, void* original, void* replacement) {
  if (original == nullptr || replacement == nullptr || original == replacement) return;
  if (redirect_named(name) != nullptr) return;
  name_filter[filter_bit(name)] = true;
  redirects.add({owner, name, original, replacement, false});
}

void choose_redirects(const void* owner) {
  for (Redirect& redirect : redirects.items()) redirect.is_chosen |= redirect.owner == owner;
}

uint32_t redirect_new_modules() {
  const LoadedModules modules = list_modules();
  const uint64_t loads = modules.loads - std::exchange(loads_seen, modules.loads);
  uint32_t unwritable = 0;
  for (const LoadedModule& module : modules.all.last(std::min<uint64_t>(loads, modules.all.size()))) {
    if (!is_ours(module)) unwritable += redirect_module(module);
  }
  return unwritable;
}

uint32_t restore_redirects() {
  uint32_t unwritable = 0;
  for (const LoadedModule& module : list_modules().all) {
    if (!is_ours(module)) unwritable += restore_module(module);
  }
  for (Redirect& redirect : redirects.items()) redirect.is_chosen = false;
  lazy_slots.truncate(0);
  loads_seen = 0;
  return unwritable;
}

}  // namespace shmtrace::lib
