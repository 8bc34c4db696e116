// Copies the loader's list of modules, and changes the protection of their pages.
#include "lib/attach/loaded_modules.h"

#include <linux/futex.h>
#include <sys/mman.h>

#include <utility>

#include "lib/attach/mapped_list.h"
#include "shm/system.h"

namespace shmtrace::lib {

const ElfW(Phdr) * LoadedModule::part_at(uintptr_t address, uint32_t type) const {
  for (const ElfW(Phdr) & header : headers) {
    if (header.p_type == type && address - base - header.p_vaddr < header.p_memsz) return &header;
  }
  return nullptr;
}

bool LoadedModule::has_code_at(uintptr_t address) const {
  const ElfW(Phdr)* part = part_at(address);
  return part != nullptr && (part->p_flags & (PF_R | PF_X)) == (PF_R | PF_X);
}

// The work is done on a copy. dl_iterate_phdr holds a lock that would stay locked in a fork child.
LoadedModules list_modules() {
  static constinit MappedList<LoadedModule> copy;
  copy.truncate(0);
  uint64_t loads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t /*size*/, void* count) {
        *static_cast<uint64_t*>(count) = module->dlpi_adds;
        return copy.add({module->dlpi_addr, module->dlpi_name, {module->dlpi_phdr, module->dlpi_phnum}}) ? 0
                                                                                                         : 1;
      },
      &loads);
  return {copy.items(), loads};
}

// The kernel ors a word with 0, atomically, and answers EFAULT if it cannot.
bool is_writable(uintptr_t address) {
  uint32_t nobody_waits = 0;
  return shm::sys(SYS_futex, &nobody_waits, FUTEX_WAKE_OP_PRIVATE, 0, 0, address & ~uintptr_t{3},
                  FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

bool PageOpener::open(uintptr_t address) {
  const uintptr_t page = address & ~(shm::page_size() - 1);
  if (page == page_) return true;
  close();
  if (is_writable(address)) return true;
  // Code stays executable throughout: other threads are running it.
  if (shm::sys(SYS_mprotect, page, shm::page_size(), protection_ | PROT_WRITE) != 0) return false;
  page_ = page;
  return true;
}

void PageOpener::close() {
  if (page_ != 0) shm::sys(SYS_mprotect, std::exchange(page_, 0), shm::page_size(), protection_);
}

}  // namespace shmtrace::lib
