#include "lib/modules.h"

#include <link.h>

#include "lib/catalogue.h"
#include "lib/preload_support.h"
#include "lib/process.h"
#include "lib/verdicts.h"
#include "shm/directory.h"

namespace shmtrace::lib {
namespace {

using shm::ModuleLoadEntry;

struct Loaded {
  uint64_t base;
  uint64_t name_hash;
  uint32_t file;
  uint32_t load;
  bool seen;
};

// All guarded by the loader's lock.
SHMTRACE_LARGE constinit Loaded loaded[shm::kMaxModuleLoads] = {};
constinit uint32_t loaded_count = 0;
// A queue of entries to use again, oldest first.
SHMTRACE_LARGE constinit uint32_t unloaded[shm::kMaxModuleLoads] = {};
constinit uint32_t unloaded_head = 0;
constinit uint32_t unloaded_tail = 0;
constinit uint32_t entry_count = 0;
constinit uint64_t changes = 0;
constinit uint64_t loader_changes = 0;
constinit std::atomic<uint64_t> moves{0};  // Odd while `loaded` is being reordered.

ModuleLoadEntry& entry_at(uint32_t offset) {
  return *reinterpret_cast<ModuleLoadEntry*>(process.segment.base() + offset);
}

void fill_entry(const Loaded& module, uint64_t ns) {
  ModuleLoadEntry& entry = entry_at(module.load);
  entry.loaded.store(0);
  entry.loaded_ns.store(ns);
  entry.unloaded.store(0);
  entry.base.store(module.base);
  entry.file.store(module.file);
  entry.loaded.store(changes);
}

void publish_load(Loaded& module, uint64_t ns) {
  module.load = entry_count < shm::kMaxModuleLoads && (ns != 0 || unloaded_head == unloaded_tail)
                    ? add_module_load()
                    : 0;
  if (module.load != 0) {
    ++entry_count;
  } else if (unloaded_head != unloaded_tail) {
    module.load = unloaded[unloaded_head++ % shm::kMaxModuleLoads];
  }
  // A change that has a number and no entry shows as a loss.
  ++changes;
  if (module.load != 0) fill_entry(module, ns);
}

void publish_unload(const Loaded& module, uint64_t ns) {
  ++changes;
  if (module.load == 0) return;
  entry_at(module.load).unloaded_ns.store(ns);
  entry_at(module.load).unloaded.store(changes);
  unloaded[unloaded_tail++ % shm::kMaxModuleLoads] = module.load;
}

void read_build_id(const dl_phdr_info& object, const ElfW(Phdr) & notes, shm::ModuleFile& file) {
  const uint64_t alignment = notes.p_align == 8 ? 8 : 4;
  const auto* begin = reinterpret_cast<const char*>(object.dlpi_addr + notes.p_vaddr);
  for (uint64_t at = 0; at + sizeof(ElfW(Nhdr)) <= notes.p_memsz;) {
    const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(begin + at);
    const uint64_t name = at + sizeof note;
    const uint64_t body = shm::round_up(name + note.n_namesz, alignment);
    at = shm::round_up(body + note.n_descsz, alignment);
    if (body + note.n_descsz > notes.p_memsz) return;
    if (note.n_type != NT_GNU_BUILD_ID ||
        std::string_view(begin + name, note.n_namesz) != std::string_view("GNU\0", 4))
      continue;
    file.build_id_size = static_cast<uint8_t>(std::min<size_t>(note.n_descsz, sizeof file.build_id));
    memcpy(file.build_id, begin + body, file.build_id_size);
  }
}

uint32_t describe_file(const dl_phdr_info& object) {
  shm::ModuleFile file{};
  for (const ElfW(Phdr) & part : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    if (part.p_type == PT_LOAD)
      file.memory_size = std::max<uint64_t>(file.memory_size, part.p_vaddr + part.p_memsz);
    if (part.p_type == PT_NOTE) read_build_id(object, part, file);
  }
  SHMTRACE_LARGE static constinit shm::Path absolute;
  std::string_view name = object.dlpi_name;
  if (name.empty()) {
    name = process.segment.text(process.segment.header().process.executable);
  }
  // The vDSO's name is no file's.
  if (name.find('/') != std::string_view::npos) {
    // The loader's text ends in a NUL, and so does the executable's.
    if (name[0] != '/') {
      shm::make_absolute(name, absolute);
      name = absolute.view();
    }
    struct stat status {};
    if (shm::sys(SYS_newfstatat, AT_FDCWD, name.data(), &status, 0) == 0) {
      file.file_size = status.st_size;
      file.mtime_ns = status.st_mtim.tv_sec * static_cast<int64_t>(shm::kSecond) + status.st_mtim.tv_nsec;
    }
  }
  return add_module_file(file, name);
}

Loaded* find(const dl_phdr_info& object) {
  const uint64_t name_hash = shm::hash_bytes(object.dlpi_name);
  Loaded* found = std::find_if(loaded, loaded + loaded_count, [&](const Loaded& module) {
    return module.base == object.dlpi_addr && module.name_hash == name_hash;
  });
  return found != loaded + loaded_count ? found : nullptr;
}

int mark_seen(dl_phdr_info* object, size_t /*size*/, void* /*unused*/) {
  if (Loaded* module = find(*object)) module->seen = true;
  return 0;
}

int add_if_new(dl_phdr_info* object, size_t /*size*/, void* ns) {
  if (find(*object) != nullptr || loaded_count == shm::kMaxModuleLoads) return 0;
  const Locked locked(fork_local().catalogue_lock);
  Loaded& module = loaded[loaded_count];
  module = {object->dlpi_addr, shm::hash_bytes(object->dlpi_name), describe_file(*object), 0, false};
  publish_load(module, *static_cast<const uint64_t*>(ns));
  shm::order_fence();
  ++loaded_count;
  return 0;
}

// A callback, so that it runs under the loader's own lock, which is recursive. A lock of ours beside that one
// could be taken in either order, since a program's callback may call dlclose.
int rescan(dl_phdr_info* first, size_t /*size*/, void* /*unused*/) {
  const uint64_t now = first->dlpi_adds + first->dlpi_subs;
  if (std::exchange(loader_changes, now) == now && changes != 0) return 1;
  const shm::SignalBlock signals;
  uint64_t ns = changes == 0 ? 0 : shm::monotonic_ns();

  // Unloads first: a new module may have an old one's address.
  dl_iterate_phdr(mark_seen, nullptr);
  for (uint32_t i = loaded_count; i-- > 0;) {
    if (std::exchange(loaded[i].seen, false)) continue;
    publish_unload(loaded[i], ns);
    ++moves;
    loaded[i] = loaded[loaded_count - 1];
    --loaded_count;
    ++moves;
    verdict_cache.forget();
    shmtrace_preload_unloads = shmtrace_preload_unloads + 1;
  }
  dl_iterate_phdr(add_if_new, &ns);
  process.segment.header().module_changes.store(changes);
  return 1;
}

// Gives up after a while: the other side may be waiting for the caller, or be the caller.
void await_zero(const std::atomic<uint32_t>& count) {
  for (int tries = 0; tries < 1000; ++tries) {
    const uint32_t seen = count.load();
    if (seen == 0) return;
    shm::futex_wait(count, seen, shm::kMillisecond / 10);
  }
}

}  // namespace

void rescan_modules() {
  if (!tracing()) return;
  ForkLocal& local = fork_local();
  ++local.rescans;
  for (int turns = 0; local.forks.load() != 0 && turns < 20; ++turns) {
    --local.rescans;
    await_zero(local.forks);
    ++local.rescans;
  }
  dl_iterate_phdr(rescan, nullptr);
  --local.rescans;
}

void hold_rescans() {
  ++fork_local().forks;
  await_zero(fork_local().rescans);
}

void release_rescans() { --fork_local().forks; }

ModulePlace find_module(uint64_t address) {
  const uint64_t before = moves.load();
  for (const Loaded& module : std::span(loaded, __atomic_load_n(&loaded_count, __ATOMIC_ACQUIRE))) {
    const ModulePlace place{module.base, module.file};
    const auto* entry = process.segment.entry(place.file, catalogue_end()).as<shm::ModuleFileEntry>();
    if (entry == nullptr || address - place.base >= entry->file.memory_size) continue;
    shm::order_fence();
    return before % 2 == 0 && moves.load() == before ? place : ModulePlace{};
  }
  return {};
}

void inherit_modules() {
  // With nothing ever unloaded, each module keeps its entry, and the child need not copy the pages of the
  // lists.
  const bool is_plain =
      moves.exchange(0) == 0 && unloaded_tail == 0 && entry_count == loaded_count && changes == loaded_count;
  if (is_plain) {
    changes = 0;
    for (const Loaded& module : std::span(loaded, loaded_count)) ++changes, fill_entry(module, 0);
    return process.segment.header().module_changes.store(changes);
  }
  changes = unloaded_head = unloaded_tail = entry_count = 0;
  process.segment.for_each_entry(shm::kCatalogueStart, catalogue_end(),
                                 [](const shm::EntryRef& found, uint32_t offset) {
                                   auto* entry = found.as<ModuleLoadEntry>();
                                   if (entry == nullptr || entry_count == shm::kMaxModuleLoads) return;
                                   entry->loaded.store(0, std::memory_order_relaxed);
                                   unloaded[unloaded_tail++] = offset;
                                   ++entry_count;
                                 });
  for (Loaded& module : std::span(loaded, loaded_count)) publish_load(module, 0);
  process.segment.header().module_changes.store(changes);
}

}  // namespace shmtrace::lib
