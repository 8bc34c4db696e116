// Stands in front of mlockall(), and gives up address space before the kernel counts it.
#include "lib/locked_memory.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include "lib/mapping.h"
#include "lib/process.h"
#include "lib/state_table.h"
#include "lib/writers.h"

namespace shmtrace::lib {
namespace {

// Narrow windows cannot be widened again. So they are not worth it for a call that is bound to fail because
// the program alone has mapped more than the limit.
bool program_fits(uint64_t limit) {
  char text[64];
  const uint64_t pages = shm::leading_number({text, shm::read_file("/proc/self/statm", text, sizeof text)});
  uint64_t ours =
      sizeof(shm::Control) + writer_table_size() + state_table_size() + process.pool.private_size();
  for (size_t part = 0; part < shm::kPartCount; ++part)
    ours += process.backing.mapped(shm::Part(part)).size();
  return pages * shm::page_size() <= limit + ours;
}

void make_room(int flags) {
  const uint64_t limit = lock_limit();
  if (limit == kNoLockLimit || in_vfork_child() || !tracing()) return;
  const Locked attach_lock(fork_local().attach_lock);
  const Locked catalogue_lock(fork_local().catalogue_lock);
  if ((flags & MCL_CURRENT) != 0 && !program_fits(limit)) return;
  deliver_idle_sub_buffers();
  narrow_mappings(limit);
  trim_writer_table();
  trim_state_table();
}

// Whether a module's dynamic symbols name mlockall, and it is neither libc nor the runtime.
int imports_mlockall(dl_phdr_info* module, size_t /*size*/, void* definition) {
  const ElfW(Dyn)* dynamic = nullptr;
  for (const ElfW(Phdr) & header : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
    const uintptr_t address = module->dlpi_addr + header.p_vaddr;
    if (header.p_type == PT_DYNAMIC) dynamic = reinterpret_cast<const ElfW(Dyn)*>(address);
    if (header.p_type == PT_LOAD && reinterpret_cast<uintptr_t>(definition) - address < header.p_memsz)
      return 0;
  }
  uintptr_t names = 0;
  size_t size = 0;
  for (; dynamic != nullptr && dynamic->d_tag != DT_NULL; ++dynamic) {
    if (dynamic->d_tag == DT_STRTAB) names = dynamic->d_un.d_ptr;
    if (dynamic->d_tag == DT_STRSZ) size = dynamic->d_un.d_val;
  }
  if (std::string_view(module->dlpi_name).ends_with("libshmtrace.so.1")) return 0;
  // The loader relocates the address only if the dynamic section is writable.
  if (names < module->dlpi_addr) names += module->dlpi_addr;
  constexpr char kName[] = "mlockall";
  return size != 0 && memmem(reinterpret_cast<const char*>(names), size, kName, sizeof kName) != nullptr ? 1
                                                                                                         : 0;
}

int lock_all(int flags) noexcept asm("shmtrace_own_mlockall");
[[gnu::used]] int lock_all(int flags) noexcept {
  if ((flags & (MCL_CURRENT | MCL_FUTURE)) != 0) make_room(flags);
  return static_cast<int>(syscall(SYS_mlockall, flags));
}

}  // namespace

// Weak, so that a program or a sanitizer may have its own.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" [[gnu::visibility("default"), gnu::weak, gnu::alias("shmtrace_own_mlockall")]] int mlockall(
    int flags) noexcept;

void expect_mlockall() {
  // The definition that the program's calls reach. It is libc's if only a library or a plugin links the
  // runtime.
  auto* definition = &mlockall;
  asm("" : "+r"(definition));
  if (definition == &lock_all || process.is_locked) return;
  const uint64_t limit = lock_limit();
  if (limit != kNoLockLimit && program_fits(limit) &&
      dl_iterate_phdr(imports_mlockall, reinterpret_cast<void*>(definition)) != 0) {
    make_room(MCL_CURRENT);
  }
}

}  // namespace shmtrace::lib
