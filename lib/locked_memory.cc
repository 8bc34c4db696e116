// Stands in front of mlockall(), and gives up address space before the kernel counts it.
#include "lib/locked_memory.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include <cerrno>

#include "lib/core/attach.h"
#include "lib/core/mapping.h"
#include "lib/core/writers.h"
#include "lib/markers/state_table.h"

namespace shmtrace::lib {
namespace {

// What the limit leaves for tracing, beside the program's own mappings and the sub-buffers that threads hold.
uint64_t room_under(uint64_t limit) {
  char text[64];
  const uint64_t pages = shm::leading_number({text, shm::read_file("/proc/self/statm", text, sizeof text)});
  uint64_t ours = writer_table_size() + state_table_size() + process.pool.private_size();
  if (!process.control_is_narrow.load()) ours += sizeof(shm::Control);
  for (size_t part = 0; part < shm::kPartCount; ++part)
    ours += process.backing.mapped(shm::Part(part)).size();
  const uint64_t taken = pages * shm::page_size() + process.pool.held_bytes();
  return limit + ours - std::min(limit + ours, taken);
}

void make_room(int flags) {
  // With less room, the call fails whatever we give up. Windows cannot be widened again, so they then stay.
  constexpr uint64_t kLeastRoom = uint64_t{512} << 10;
  const uint64_t limit = lock_limit();
  if (limit == kNoLockLimit || in_vfork_child() || !tracing()) return;
  const Locked attach_lock(fork_local().attach_lock);
  const Locked catalogue_lock(fork_local().catalogue_lock);
  deliver_idle_sub_buffers();
  const uint64_t room = (flags & MCL_CURRENT) != 0 ? room_under(limit) : limit;
  if (room < kLeastRoom) return;
  narrow_mappings(room < limit / 2 ? 2 * room : limit);
  trim_writer_table();
  trim_state_table();
}

// Whether a module's dynamic symbols name mlockall, and it is neither libc nor the runtime.
int imports_mlockall(dl_phdr_info* module, size_t /*size*/, void* /*unused*/) {
  const ElfW(Dyn)* dynamic = nullptr;
  for (const ElfW(Phdr) & header : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
    const uintptr_t address = module->dlpi_addr + header.p_vaddr;
    if (header.p_type == PT_DYNAMIC) dynamic = reinterpret_cast<const ElfW(Dyn)*>(address);
  }
  uintptr_t names = 0;
  size_t size = 0;
  for (; dynamic != nullptr && dynamic->d_tag != DT_NULL; ++dynamic) {
    if (dynamic->d_tag == DT_STRTAB) names = dynamic->d_un.d_ptr;
    if (dynamic->d_tag == DT_STRSZ) size = dynamic->d_un.d_val;
  }
  const std::string_view path = module->dlpi_name;
  if (path.ends_with("libshmtrace.so.1") || path.ends_with("/libc.so.6")) return 0;
  // The loader relocates the address only if the dynamic section is writable.
  if (names < module->dlpi_addr) names += module->dlpi_addr;
  constexpr char kName[] = "mlockall";
  return size != 0 && memmem(reinterpret_cast<const char*>(names), size, kName, sizeof kName) != nullptr ? 1
                                                                                                         : 0;
}

// True if only a library or a plugin links the runtime: the program's call then goes straight to libc.
bool calls_pass_us_by() {
  auto* definition = &mlockall;
  asm("" : "+r"(definition));  // Hides from the compiler that this file has a definition.
  Dl_info module{};
  return dladdr(reinterpret_cast<void*>(definition), &module) != 0 &&
         std::string_view(module.dli_fname).ends_with("/libc.so.6");
}

// A preload brings a second runtime into a program that has the static one, so the call is passed on. The
// other's mappings hide how much room there is, but it will give them up too.
int lock_all(int flags) noexcept asm("shmtrace_own_mlockall");
[[gnu::used]] int lock_all(int flags) noexcept {
  auto* other = reinterpret_cast<decltype(&mlockall)>(dlsym(RTLD_NEXT, "shmtrace_mlockall"));
  if (other == nullptr) dlerror();
  if ((flags & (MCL_CURRENT | MCL_FUTURE)) != 0) make_room(other != nullptr ? MCL_FUTURE : flags);
  const int result = other != nullptr ? other(flags) : static_cast<int>(syscall(SYS_mlockall, flags));
  if (result != 0 && errno == ENOMEM && attached()) process.segment.header().report.lock_failed.store(1);
  return result;
}

}  // namespace

// Weak, so that a program or a sanitizer may have its own.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" [[gnu::visibility("default"), gnu::weak, gnu::alias("shmtrace_own_mlockall")]] int mlockall(
    int flags) noexcept;

extern "C" [[gnu::visibility("default"), gnu::alias("shmtrace_own_mlockall")]] int shmtrace_mlockall(
    int flags) noexcept;

void expect_mlockall() {
  const uint64_t limit = process.is_locked ? kNoLockLimit : lock_limit();
  if (limit == kNoLockLimit || room_under(limit) == 0 || dl_iterate_phdr(imports_mlockall, nullptr) == 0) {
    return;
  }
  // What another thread holds cannot be taken from it later.
  process.pool.keep_sub_buffers_modest();
  if (calls_pass_us_by()) make_room(MCL_CURRENT);
}

}  // namespace shmtrace::lib
