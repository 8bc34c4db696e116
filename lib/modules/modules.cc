// The loader tells nobody of a load or an unload. So when one is likely (a module is initialised, or dlclose
// is called), we compare the loader's list of modules with our copy, and publish each difference as a
// ModuleLoadEntry. The loader only appends to its list and removes from it, so one pass over both is enough,
// and its counts of loads and unloads say whether a pass is needed at all.

#include "lib/modules/modules.h"

#include <dlfcn.h>
#include <link.h>

#include "lib/core/attach.h"
#include "lib/core/catalogue.h"
#include "lib/core/parts.h"
#include "lib/core/preload_support.h"
#include "lib/core/writers.h"
#include "shm/directory.h"

namespace shmtrace::lib {
namespace {

using shm::ModuleLoadEntry;

constexpr uint64_t kSizeUnit = 4096;

// The atomic members are those that find_module() reads with no lock.
struct Loaded {
  std::atomic<uint64_t> base;
  std::atomic<uint32_t> size;  // In kSizeUnit.
  std::atomic<uint32_t> file;  // The offset of its ModuleFileEntry.
  uint32_t load;               // The offset of its ModuleLoadEntry, or 0 if the catalogue had no room.
  uint32_t identity;

  void copy(const Loaded& from) {
    base = from.base.load();
    size = from.size.load();
    file = from.file.load();
    load = from.load;
    identity = from.identity;
  }
};

// These are guarded by the loader's lock, which dl_iterate_phdr holds. Only find_module() reads without it.
SHMTRACE_LARGE constinit Loaded loaded[shm::kMaxModuleLoads] = {};  // In the loader's order.
constinit std::atomic<uint32_t> loaded_count{0};
// A queue of the entries of unloaded modules, oldest first, to reuse when there is no room for new ones.
SHMTRACE_LARGE constinit uint32_t unloaded[shm::kMaxModuleLoads] = {};
constinit uint32_t unloaded_head = 0;
constinit uint32_t unloaded_tail = 0;
constinit uint32_t entry_count = 0;
constinit uint64_t changes = 0;  // The number of the last load or unload.
// The loader's counts of loads and unloads at the last scan.
constinit uint64_t loader_adds = 0;
constinit uint64_t loader_subs = 0;

// A sequence lock for find_module(): odd while modules are being removed from `loaded`.
constinit std::atomic<uint64_t> moves{0};
// True while a thread holds the loader's lock and updates the list.
constinit std::atomic<bool> scanning{false};
// True in a fork child until the loader has taken its lock. A thread of the parent may have held that lock at
// the fork, and glibc does not reset it.
constinit std::atomic<bool> lock_may_be_stuck{false};

ModuleLoadEntry& entry_at(uint32_t offset) {
  return *reinterpret_cast<ModuleLoadEntry*>(process.segment.base() + offset);
}

void fill_entry(const Loaded& module, uint64_t ns, bool after_unseen = false) {
  ModuleLoadEntry& entry = entry_at(module.load);
  entry.loaded.store(0);
  entry.loaded_ns.store(ns);
  entry.unloaded.store(0);
  entry.base.store(module.base);
  entry.file.store(module.file | (after_unseen ? ModuleLoadEntry::kAfterUnseen : 0));
  entry.loaded.store(changes);
}

// `ns` is 0 for a module that was there when the image began.
void publish_load(Loaded& module, uint64_t ns, bool after_unseen = false) {
  module.load = entry_count < shm::kMaxModuleLoads && (ns != 0 || unloaded_head == unloaded_tail)
                    ? add_module_load()
                    : 0;
  if (module.load != 0) {
    ++entry_count;
  } else if (unloaded_head != unloaded_tail) {
    module.load = unloaded[unloaded_head++ % shm::kMaxModuleLoads];
  }
  // The collector counts a change that has a number but no entry as lost.
  ++changes;
  if (module.load != 0) fill_entry(module, ns, after_unseen);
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

shm::ModuleFile read_headers(const dl_phdr_info& object) {
  shm::ModuleFile file{};
  for (const ElfW(Phdr) & part : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    if (part.p_type == PT_LOAD)
      file.memory_size = std::max<uint64_t>(file.memory_size, part.p_vaddr + part.p_memsz);
    if (part.p_type == PT_NOTE) read_build_id(object, part, file);
  }
  return file;
}

// Tells a module from another that has taken its address, such as a new build of the same plugin.
uint32_t identity_of(const dl_phdr_info& object) {
  const shm::ModuleFile file = read_headers(object);
  const uint64_t headers = shm::hash_bytes({reinterpret_cast<const char*>(&file), sizeof file});
  return static_cast<uint32_t>(shm::hash_bytes(object.dlpi_name, headers));
}

uint32_t describe_file(const dl_phdr_info& object) {
  shm::ModuleFile file = read_headers(object);
  SHMTRACE_LARGE static constinit shm::Path absolute;
  std::string_view name = object.dlpi_name;
  if (name.empty()) {
    name = process.segment.text(process.segment.header().process.executable);
  }
  // A name with no slash is the vDSO's, which has no file.
  if (name.find('/') != std::string_view::npos) {
    if (name[0] != '/') {
      shm::make_absolute(name, absolute);
      name = absolute.view();
    }
    // Wherever `name` came from, a NUL follows it.
    struct stat status {};
    if (shm::sys(SYS_newfstatat, AT_FDCWD, name.data(), &status, 0) == 0) {
      file.file_size = status.st_size;
      file.mtime_ns = status.st_mtim.tv_sec * static_cast<int64_t>(shm::kSecond) + status.st_mtim.tv_nsec;
    }
  }
  return add_module_file(file, name);
}

// Walks the loader's list beside `loaded`, and drops the modules that are gone.
class UnloadScan {
 public:
  /// With `any_loads`, a new module may have an old one's address, so addresses alone cannot be compared.
  UnloadScan(bool any_loads, uint64_t ns) : any_loads_(any_loads), ns_(ns) {}

  void run() {
    dl_iterate_phdr([](dl_phdr_info* object, size_t,
                       void* scan) { return static_cast<UnloadScan*>(scan)->visit(*object); },
                    this);
    while (next_ < loaded_count) drop();
    if (kept_ == loaded_count) return;
    loaded_count = kept_;
    ++moves;
    run_hooks(&RuntimePart::on_unload);
  }

 private:
  // Returns 1, which ends the walk, at the first new module: all that follow are new too.
  int visit(const dl_phdr_info& object) {
    const auto is_same = [&](const Loaded& module) {
      return module.base == object.dlpi_addr && (!any_loads_ || module.identity == identity_of(object));
    };
    while (next_ < loaded_count && !is_same(loaded[next_])) drop();
    if (next_ == loaded_count) return 1;
    if (kept_ != next_) loaded[kept_].copy(loaded[next_]);
    ++kept_;
    ++next_;
    return 0;
  }

  void drop() {
    if (kept_ == next_) ++moves;
    publish_unload(loaded[next_++], ns_);
  }

  bool any_loads_;
  uint64_t ns_;
  uint32_t next_ = 0;
  uint32_t kept_ = 0;
};

struct LoadScan {
  uint32_t known;  // How many modules at the start of the loader's list are still to be skipped.
  uint64_t ns;
  bool after_unseen;
};

int add_if_new(dl_phdr_info* object, size_t /*size*/, void* state) {
  auto& scan = *static_cast<LoadScan*>(state);
  if (scan.known != 0) {
    --scan.known;
    return 0;
  }
  if (loaded_count == shm::kMaxModuleLoads) return 1;
  const Locked locked(fork_local().catalogue_lock);
  Loaded& module = loaded[loaded_count];
  const auto size = static_cast<uint32_t>((read_headers(*object).memory_size + kSizeUnit - 1) / kSizeUnit);
  module.copy({object->dlpi_addr, size, describe_file(*object), 0, identity_of(*object)});
  publish_load(module, scan.ns, scan.after_unseen);
  loaded_count.fetch_add(1, std::memory_order_release);  // Pairs with the acquire in find_module().
  return 0;
}

// A callback, so that it runs under the loader's own lock, which is recursive. A lock of ours beside that one
// could be taken in either order, since a program's callback may call dlclose.
int rescan(dl_phdr_info* first, size_t /*size*/, void* /*unused*/) {
  const uint64_t loads = first->dlpi_adds - loader_adds;
  const uint64_t unloads = first->dlpi_subs - loader_subs;
  if (loads == 0 && unloads == 0 && changes != 0) return 1;
  const shm::SignalBlock signals;
  scanning.store(true);
  const uint64_t ns = changes == 0 ? 0 : shm::monotonic_ns();
  const uint32_t count_before = loaded_count;
  if (unloads != 0) {
    UnloadScan(loads != 0, ns).run();
    ++shmtrace_preload_unloads;
  }
  if (loads != 0 || count_before == shm::kMaxModuleLoads) {
    // The loader unloaded more modules than we knew of, or we had no room to know of them all.
    const bool after_unseen = unloads > count_before - loaded_count || count_before == shm::kMaxModuleLoads;
    LoadScan scan{loaded_count, ns, after_unseen && ns != 0};
    dl_iterate_phdr(add_if_new, &scan);
  }
  loader_adds = first->dlpi_adds;
  loader_subs = first->dlpi_subs;
  process.segment.header().module_changes.store(changes);
  scanning.store(false);
  return 1;
}

// Gives up after 0.1 s: the thread that holds the count up may be waiting for the caller, or be the caller.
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
  lock_may_be_stuck.store(false);
}

bool watches_modules() { return runtime_started() && !in_vfork_child(); }

int close_module(void* handle, int (*real_dlclose)(void*)) {
  if (!watches_modules() || !tracing()) return real_dlclose(handle);
  if (!lock_may_be_stuck.load()) {
    rescan_modules();  // The module's load may have gone unnoticed.
    const int result = real_dlclose(handle);
    rescan_modules();
    return result;
  }
  // The loader takes its lock only if it really unloads, so we may take it only if the module is gone. dladdr
  // uses a different lock, which glibc does reset in a child.
  const void* inside = static_cast<const link_map*>(handle)->l_ld;
  const int result = real_dlclose(handle);
  if (Dl_info module{}; dladdr(inside, &module) == 0) rescan_modules();
  return result;
}

void hold_rescans() {
  ++fork_local().forks;
  await_zero(fork_local().rescans);
  // A scan that already has the loader's lock waits for nothing in the program, so it is worth a longer wait.
  for (int turns = 0; turns < 100 && scanning.load(); ++turns) await_zero(fork_local().rescans);
}

void release_rescans() { --fork_local().forks; }

ModulePlace find_module(uint64_t address) {
  const uint64_t before = moves.load();
  // Pairs with the release in add_if_new().
  for (const Loaded& module : std::span(loaded, loaded_count.load(std::memory_order_acquire))) {
    const ModulePlace place{module.base, module.file};
    if (place.file == 0 || (address - place.base) / kSizeUnit >= module.size) continue;
    return before % 2 == 0 && moves.load() == before ? place : ModulePlace{};
  }
  return {};
}

void inherit_modules() {
  lock_may_be_stuck.store(true);
  scanning.store(false);
  // With nothing ever unloaded, each module keeps its entry, and the child need not copy the pages of the
  // lists.
  const bool is_plain =
      moves.exchange(0) == 0 && unloaded_tail == 0 && entry_count == loaded_count && changes == loaded_count;
  if (is_plain) {
    changes = 0;
    for (const Loaded& module : std::span(loaded, loaded_count.load())) {
      ++changes;
      fill_entry(module, 0);
    }
    return process.segment.header().module_changes.store(changes);
  }
  // Otherwise the parent's history is dropped, and all its entries become free.
  changes = unloaded_head = unloaded_tail = entry_count = 0;
  process.segment.for_each_entry(shm::kCatalogueStart, catalogue_end(),
                                 [](const shm::EntryRef& found, uint32_t offset) {
                                   auto* entry = found.as<ModuleLoadEntry>();
                                   if (entry == nullptr || entry_count == shm::kMaxModuleLoads) return;
                                   entry->loaded.store(0);
                                   unloaded[unloaded_tail++] = offset;
                                   ++entry_count;
                                 });
  for (Loaded& module : std::span(loaded, loaded_count.load())) publish_load(module, 0);
  process.segment.header().module_changes.store(changes);
}

}  // namespace shmtrace::lib

extern "C" SHMTRACE_I_API int shmtrace_preload_close(void* handle, int (*next_dlclose)(void*)) {
  return shmtrace::lib::close_module(handle, next_dlclose);
}
