// Changes running code one byte at a time, so that a thread sees the old instruction or the new, never a mix.
//
// An edit is listed before it is made. A child that is forked in between finds the original byte, and has
// nothing to undo.
#include "lib/attach/code_edits.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "lib/attach/loaded_modules.h"
#include "lib/attach/mapped_list.h"

namespace shmtrace::lib {
namespace {

struct CodeEdit {
  uintptr_t base;  // Of its module.
  uintptr_t address;
  uintptr_t semaphore;
  uint8_t original[shm::kJumpSize];
};

constinit MappedList<CodeEdit> edits;

uint8_t* code_at(uintptr_t address) { return reinterpret_cast<uint8_t*>(address); }

const LoadedModule* module_of(const CodeEdit& edit, std::span<const LoadedModule> modules) {
  const auto found = std::ranges::find(modules, edit.base, &LoadedModule::base);
  const bool holds_it = found != modules.end() && found->has_code_at(edit.address) &&
                        found->has_code_at(edit.address + shm::kJumpSize - 1);
  return holds_it ? &*found : nullptr;
}

// False once the module has been unloaded, even if the same or another has taken its place.
bool is_in_force(const CodeEdit& edit, std::span<const LoadedModule> modules) {
  return module_of(edit, modules) != nullptr && *code_at(edit.address) == shm::kJumpOpcode &&
         memcmp(code_at(edit.address + 1), edit.original + 1, shm::kJumpSize - 1) == 0;
}

void forget_stale_edits(std::span<const LoadedModule> modules) {
  size_t kept = 0;
  for (const CodeEdit& edit : edits.items()) {
    if (is_in_force(edit, modules)) edits.items()[kept++] = edit;
  }
  edits.truncate(kept);
}

uint16_t* semaphore_of(const CodeEdit& edit) {
  const bool usable = edit.semaphore != 0 && edit.semaphore % 2 == 0 && is_writable(edit.semaphore);
  return usable ? reinterpret_cast<uint16_t*>(edit.semaphore) : nullptr;
}

}  // namespace

void flip_sites(shm::ModulePlan& plan) {
  const auto [modules, loads] = list_modules();
  // Otherwise an old edit could pass for one of the same module, loaded again and flipped now.
  static constinit uint64_t loads_before = 0;
  if (std::exchange(loads_before, loads) != loads) forget_stale_edits(modules);
  PageOpener code(PROT_READ | PROT_EXEC);
  for (shm::PatchSite& site : plan.sites()) {
    if (site.outcome != shm::PatchOutcome::kDone) continue;
    CodeEdit edit{
        plan.base, plan.base + site.address, site.semaphore != 0 ? plan.base + site.semaphore : 0, {}};
    memcpy(edit.original, site.bytes, sizeof edit.original);
    if (module_of(edit, modules) == nullptr ||
        memcmp(code_at(edit.address), edit.original, sizeof edit.original) != 0) {
      site.outcome = shm::PatchOutcome::kBytesDiffer;
    } else if (!code.open(edit.address)) {
      site.outcome = shm::PatchOutcome::kNotWritable;
    } else if (!edits.add(edit)) {
      site.outcome = shm::PatchOutcome::kNoMemory;
    } else {
      __atomic_store_n(code_at(edit.address), shm::kJumpOpcode, __ATOMIC_SEQ_CST);
      if (uint16_t* semaphore = semaphore_of(edit)) __atomic_fetch_add(semaphore, 1, __ATOMIC_SEQ_CST);
    }
  }
}

uint32_t restore_sites() {
  const std::span<const LoadedModule> modules = list_modules().all;
  PageOpener code(PROT_READ | PROT_EXEC);
  for (const CodeEdit& edit : edits.items()) {
    if (!is_in_force(edit, modules) || !code.open(edit.address)) continue;
    // It is 0 in a child that was forked between a jump's write and its semaphore's.
    if (uint16_t* semaphore = semaphore_of(edit); semaphore != nullptr && *semaphore != 0)
      __atomic_fetch_sub(semaphore, 1, __ATOMIC_SEQ_CST);
    __atomic_store_n(code_at(edit.address), edit.original[0], __ATOMIC_SEQ_CST);
  }
  forget_stale_edits(modules);
  return static_cast<uint32_t>(edits.items().size());
}

}  // namespace shmtrace::lib
