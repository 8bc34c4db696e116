// Copies a plan's pads near their module, and points the module's code at them.
#if defined(__x86_64__)

#include "lib/patch/apply.h"

#include <link.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "lib/patch/code_memory.h"
#include "lib/patch/pad_list.h"
#include "lib/patch/probes.h"
#include "lib/patch/stubs.h"
#include "shm/bytes.h"

// libshmtrace-attach.so's. It writes the opcodes and raises the semaphores, and remembers to undo that.
extern "C" [[gnu::weak, gnu::visibility("default")]] void shmtrace_attach_flip(
    shmtrace::shm::ModulePlan* plan);

namespace shmtrace::lib {
namespace {

using shm::ModulePlan;
using shm::PatchOutcome;
using shm::PatchSite;

// The instruction does nothing unless the thread has a shadow stack.
bool has_shadow_stack() {
  uint64_t pointer = 0;
  asm volatile("rdsspq %0" : "+r"(pointer));
  return pointer != 0;
}

// It may have been unloaded since a tool that attaches made the plan.
bool is_loaded(ModulePlan& plan) {
  const auto matches = [](dl_phdr_info* module, size_t, void* context) {
    const auto& wanted = *static_cast<const ModulePlan*>(context);
    uint64_t end = 0;
    for (const ElfW(Phdr) & part : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
      if (part.p_type == PT_LOAD) end = std::max(end, part.p_vaddr + part.p_memsz);
    }
    return module->dlpi_addr == wanted.base && end == wanted.end ? 1 : 0;
  };
  return dl_iterate_phdr(matches, &plan) != 0;
}

void settle_rest(std::span<PatchSite> sites, PatchOutcome outcome) {
  for (PatchSite& site : sites) {
    if (site.outcome == PatchOutcome::kPending) site.outcome = outcome;
  }
}

bool add_probes(ModulePlan& plan, char* pads) {
  if (plan.probe_count == 0) return true;
  auto* probe = reinterpret_cast<Probe*>(shm::map_memory(
      nullptr, plan.probe_count * sizeof(Probe), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS));
  if (probe == nullptr) return false;
  for (const shm::ProbePlan& described : plan.probes()) {
    probe->set_up(described, plan.base);
    shm::put(pads + described.place, probe++);
  }
  return true;
}

// Returns null after it has refused the sites.
char* make_pads(ModulePlan& plan) {
  char* pads =
      map_near(plan.base + plan.begin, plan.base + plan.end, shm::round_up(plan.pads_size, kCodePage));
  const auto address = reinterpret_cast<uint64_t>(pads);
  if (pads != nullptr) {
    memcpy(pads, plan.at(plan.pads_offset()), plan.pads_size);
    void (*const entries[shm::kPadEntries])() = {shmtrace_call_thunk, shmtrace_probe_thunk,
                                                 shmtrace_usdt_thunk, shmtrace_catch_thunk,
                                                 shmtrace_loader_thunk};
    memcpy(pads, entries, sizeof entries);
    for (const uint32_t fixup : plan.fixups()) {
      char* word = pads + (fixup & ~shm::kAbsoluteFixup);
      (fixup & shm::kAbsoluteFixup) != 0
          ? shm::put(word, shm::get<uint64_t>(word) + plan.base)
          : shm::put(word, static_cast<uint32_t>(shm::get<uint32_t>(word) + plan.base - address));
    }
  }
  const bool is_made = pads != nullptr && add_probes(plan, pads);
  if (is_made && protect_code(address, address + plan.pads_size, false)) return pads;
  settle_rest(plan.sites(), is_made ? PatchOutcome::kNotWritable : PatchOutcome::kNoMemory);
  if (pads != nullptr) shm::sys(SYS_munmap, pads, plan.pads_size);
  return nullptr;
}

// `sites` lie on pages that follow each other.
void write_jumps(const ModulePlan& plan, std::span<PatchSite> sites, uint64_t pads) {
  const uint64_t begin = plan.base + sites.front().address;
  const uint64_t end = plan.base + sites.back().address + shm::kJumpSize;
  if (!protect_code(begin, end, true)) return settle_rest(sites, PatchOutcome::kNotWritable);
  for (PatchSite& site : sites) {
    if (site.outcome != PatchOutcome::kPending) continue;
    const uint64_t address = plan.base + site.address;
    if (site.is_wide != 0) {
      write_jump(address, pads + site.pad);
    } else {
      __atomic_store_n(reinterpret_cast<uint8_t*>(address), shm::kJumpOpcode, __ATOMIC_RELEASE);
    }
    if (site.semaphore != 0)
      __atomic_add_fetch(reinterpret_cast<uint16_t*>(plan.base + site.semaphore), 1, __ATOMIC_RELAXED);
    site.outcome = PatchOutcome::kDone;
  }
  protect_code(begin, end, false);
}

}  // namespace

void apply_plan(ModulePlan& plan) {
  if (plan.bans_stubs != 0) stubs_are_banned.store(true);
  if (plan.doubts_callers != 0) callers_are_doubted.store(true);
  const std::span<PatchSite> sites = plan.sites();
  if (!is_loaded(plan)) return settle_rest(sites, PatchOutcome::kBytesDiffer);
  const bool can_catch_exits = !has_shadow_stack();
  for (PatchSite& site : sites) {
    if (memcmp(reinterpret_cast<const void*>(plan.base + site.address), site.bytes, site.size) != 0)
      site.outcome = PatchOutcome::kBytesDiffer;
    if (site.catches_exit != 0 && !can_catch_exits) site.outcome = PatchOutcome::kShadowStack;
  }
  if (std::ranges::count(sites, PatchOutcome::kPending, &PatchSite::outcome) == 0) return;

  if (plan.is_new != 0) free_replaced_pads(plan);
  char* made = plan.is_live != 0 ? find_same_pads(plan) : nullptr;
  if (made == nullptr) {
    if ((made = make_pads(plan)) == nullptr) return;
    remember_pads(plan, plan.base + sites.front().address, made);
  }
  const auto pads = reinterpret_cast<uint64_t>(made);
  for (PatchSite& site : sites) {
    if (site.outcome != PatchOutcome::kPending || site.is_wide != 0) continue;
    const uint64_t address = plan.base + site.address;
    const uint64_t landing =
        address + shm::kJumpSize + shm::get<int32_t>(reinterpret_cast<const char*>(site.bytes) + 1);
    if (!add_landing(address, landing, pads + site.pad)) site.outcome = PatchOutcome::kNoLanding;
  }
  if (plan.is_live != 0) {
    settle_rest(sites, shmtrace_attach_flip != nullptr ? PatchOutcome::kDone : PatchOutcome::kNotWritable);
    if (shmtrace_attach_flip != nullptr) shmtrace_attach_flip(&plan);
    return;
  }

  for (size_t first = 0, last = 0; first < sites.size(); first = ++last) {
    while (last + 1 < sites.size() &&
           sites[last + 1].address / kCodePage <= sites[last].address / kCodePage + 1)
      ++last;
    write_jumps(plan, sites.subspan(first, last + 1 - first), pads);
  }
}

}  // namespace shmtrace::lib

#endif
