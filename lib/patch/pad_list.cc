// Lists the pads, and shows their unwind tables to libgcc.
//
// A displaced instruction may fault, as when a function begins by reading through a null pointer. The
// signal's handler may then take a backtrace, or throw.

#include "lib/patch/pad_list.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>

#include "lib/patch/code_memory.h"
#include "lib/preload/next.h"
#include "shm/text.h"

namespace shmtrace::lib {
namespace {

// Only one thread at a time changes these. Any thread or handler may read one whose pads it is running in.
struct Pads {
  std::atomic<char*> start;  // Null if the entry is free. It is written last.
  std::atomic<uint32_t> size;
  uint32_t unwind_index;
  uint64_t module_begin;
  uint64_t module_end;
  uint64_t witness;
  uint64_t digest;
};
constinit Pads all_pads[2048] = {};
constinit std::atomic<uint32_t> pads_count{0};

std::span<Pads> listed_pads() { return {all_pads, pads_count.load()}; }

int look_up_and_find(void* address, dl_find_object* result);
constinit Next<int(void*, dl_find_object*)> next_find_object(look_up_and_find);

int look_up_and_find(void* address, dl_find_object* result) {
  void* found = find_next("_dl_find_object");
  if (found == nullptr) return -1;
  next_find_object.set(found);
  return next_find_object(address, result);
}

// dlsym may not be called from a signal handler, where the first backtrace may be taken.
[[gnu::constructor]] void look_up_early() {
  dl_find_object unused;
  look_up_and_find(nullptr, &unused);
}

}  // namespace

#if defined(__x86_64__)
namespace {

// Of all that the pads and their probes are made from.
uint64_t digest_of(shm::ModulePlan& plan) {
  return shm::hash_word(plan.base, shm::hash_bytes({plan.at(plan.fixups_offset()), plan.at(plan.size())}));
}

}  // namespace

char* find_same_pads(shm::ModulePlan& plan) {
  const uint64_t digest = digest_of(plan);
  for (const Pads& pads : listed_pads()) {
    if (pads.start.load() != nullptr && pads.digest == digest) return pads.start.load();
  }
  return nullptr;
}

void remember_pads(shm::ModulePlan& plan, uint64_t witness, char* pads) {
  Pads* entry = std::ranges::find(all_pads, nullptr, [](const Pads& other) { return other.start.load(); });
  if (entry == std::end(all_pads)) return;
  entry->size.store(plan.pads_size);
  entry->unwind_index = plan.unwind_index;
  entry->module_begin = plan.base + plan.begin;
  entry->module_end = plan.base + plan.end;
  entry->witness = witness;
  entry->digest = plan.is_live != 0 ? digest_of(plan) : 0;
  entry->start.store(pads);
  if (entry == all_pads + pads_count.load()) ++pads_count;
}

void free_replaced_pads(const shm::ModulePlan& plan) {
  for (Pads& old : listed_pads()) {
    if (old.start.load() == nullptr || old.witness < plan.base + plan.begin ||
        old.witness >= plan.base + plan.end)
      continue;
    forget_landings(old.module_begin, old.module_end);
    shm::sys(SYS_munmap, old.start.exchange(nullptr), old.size.load());
  }
}
#endif

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
SHMTRACE_PRELOADED int _dl_find_object(void* address, dl_find_object* result) noexcept {
  if (next_find_object(address, result) == 0) return 0;
  for (const Pads& pads : listed_pads()) {
    char* start = pads.start.load();
    const uint64_t offset = reinterpret_cast<uint64_t>(address) - reinterpret_cast<uint64_t>(start);
    if (start == nullptr || offset >= pads.size.load() || pads.start.load() != start ||
        next_find_object(reinterpret_cast<void*>(pads.witness), result) != 0)
      continue;
    result->dlfo_map_start = start;
    result->dlfo_map_end = start + pads.size.load();
    result->dlfo_eh_frame = start + pads.unwind_index;
    return 0;
  }
  return -1;
}

}  // namespace shmtrace::lib
