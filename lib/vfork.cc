// Mutes a vfork child. It runs on its parent's memory and thread-local storage, so its events would pass for
// the parent's, and its spans would unbalance the parent's. They are counted as lost instead.
//
// This is assembly because vfork returns twice on one stack: the return address has to wait in a register.

#include "lib/core/attach.h"
#include "lib/core/writers.h"

// This vfork may hide a sanitizer's own, and so must do what that would have done.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_init();
extern "C" [[gnu::weak, gnu::visibility("default")]] void __asan_handle_vfork(void* stack_pointer);
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace shmtrace::lib {

// Returns false if the caller is to fork instead: ThreadSanitizer cannot share its state with a child.
extern "C" [[gnu::used, gnu::visibility("hidden")]] bool shmtrace_before_vfork() {
  if (__tsan_init != nullptr) return false;
  // After a raw fork, the segment must be made for this process now, and not by its vfork child.
  tracing();
  if (this_thread.vfork_depth == 0) {
    this_thread.vfork_tid = static_cast<int32_t>(shm::sys(SYS_gettid));
    this_thread.writer_in_vfork = this_thread.writer;
  }
  // The fences are for a signal handler, which must not find the writer gone unless the depth says why.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  ++this_thread.vfork_depth;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  this_thread.writer = nullptr;
  return true;
}

// Runs in the parent only. `result` is the system call's.
extern "C" [[gnu::used, gnu::visibility("hidden")]] int shmtrace_after_vfork(long result) {
  // AddressSanitizer must forget the frames that the child left on the stack.
  if (__asan_handle_vfork != nullptr) __asan_handle_vfork(__builtin_dwarf_cfa());
  if (this_thread.vfork_depth == 1) this_thread.writer = this_thread.writer_in_vfork;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  --this_thread.vfork_depth;
  if (result >= 0) return static_cast<int>(result);
  errno = static_cast<int>(-result);
  return -1;
}

}  // namespace shmtrace::lib

#if defined(__x86_64__)
// The child leaves by a jump: a `ret` would pop the shadow stack that the parent still needs.
asm(R"(
  .pushsection .text
  .weak vfork
  .type vfork, @function
vfork:
  .cfi_startproc
  endbr64
  push %rax
  .cfi_adjust_cfa_offset 8
  call shmtrace_before_vfork
  pop %rsi
  .cfi_adjust_cfa_offset -8
  test %al, %al
  jz fork@PLT
  pop %rsi
  .cfi_adjust_cfa_offset -8
  .cfi_register %rip, %rsi
  mov $58, %eax  # SYS_vfork
  syscall
  test %rax, %rax
  jnz 1f
  notrack jmp *%rsi
1:
  push %rsi
  .cfi_adjust_cfa_offset 8
  .cfi_offset %rip, -8
  mov %rax, %rdi
  jmp shmtrace_after_vfork
  .cfi_endproc
  .size vfork, . - vfork
  .popsection
)");
#else
asm(R"(
  .pushsection .text
  .balign 4
  .weak vfork
  .type vfork, %function
vfork:
  .cfi_startproc
  hint #34  // bti c
  stp x29, x30, [sp, #-16]!
  .cfi_adjust_cfa_offset 16
  .cfi_offset x30, -8
  bl shmtrace_before_vfork
  ldp x29, x30, [sp], #16
  .cfi_adjust_cfa_offset -16
  .cfi_restore x30
  tbnz w0, #0, 2f
  b fork
2:
  mov x0, #0x4111  // CLONE_VM | CLONE_VFORK | SIGCHLD
  mov x1, sp
  mov x8, #220  // SYS_clone
  svc #0
  cbz x0, 1f
  b shmtrace_after_vfork
1:
  ret
  .cfi_endproc
  .size vfork, . - vfork
  .popsection
)");
#endif
