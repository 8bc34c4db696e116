// The bootstrap's instructions, which are data to the tool, and the table through which they reach glibc.
#ifdef __x86_64__

#include "ctl/attach/bootstrap.h"

#include <cstddef>
#include <cstring>
#include <ctime>

#include "shm/clock.h"
#include "shm/text.h"

// The loader's lock is taken first, with a time limit. Another thread may hold it while it waits, in a
// constructor, for a lock that this thread has. The lock of the list of modules is tried too: in a fork child
// it may be locked for good.
//
//   rbx  BootstrapData     r12  the thread's errno     rbp  the thread's pending dlerror()
//   r14  BootstrapResult   r13  the address of errno   r15  the signal frame
asm(R"(
  .pushsection .rodata
  .set .Lnext, 0
  .irp field, token, size, writable, writable_size, result, system_call, errno_location, dlerror_offset, load_lock, list_lock, timed_lock, unlock, dlopen, dlsym, dlerror, register_atfork, finalize, gate, library, function, request, deadline
  .set .Ldata_\field, .Lnext
  .set .Lnext, .Lnext + 8
  .endr
  .set .Loutcome, 8
  .set .Ltext, 16
  .set .Lkept, 520

# ppoll(NULL, 0, ns, NULL). Unlike nanosleep, it leaves alone what the kernel remembers of a sleep that the
# thread was in.
.macro shmtrace_nap ns
  push $\ns
  push $0
  mov $271, %eax
  xor %edi, %edi
  xor %esi, %esi
  mov %rsp, %rdx
  xor %r10d, %r10d
  syscall
  add $16, %rsp
.endm

shmtrace_bootstrap_begin:
  lea shmtrace_bootstrap_begin + 1024(%rip), %rbx
  mov %rsp, %r15
  mov $10, %eax  # mprotect(writable, writable_size, PROT_READ | PROT_WRITE)
  mov .Ldata_writable(%rbx), %rdi
  mov .Ldata_writable_size(%rbx), %rsi
  mov $3, %edx
  syscall
  mov .Ldata_size(%rbx), %rsi
  test %rax, %rax
  jnz .Lleave
  mov .Ldata_result(%rbx), %r14
  mov %r14, %rsp
  cld
  fninit
  call *.Ldata_errno_location(%rbx)
  mov %rax, %r13
  mov (%r13), %r12d
  mov .Ldata_dlerror_offset(%rbx), %rax
  mov (%r13,%rax), %rbp
  movq $0, (%r13,%rax)

  movl $2, .Loutcome(%r14)  # kBusy
  mov .Ldata_load_lock(%rbx), %rdi
  lea .Ldata_deadline(%rbx), %rsi
  call *.Ldata_timed_lock(%rbx)
  test %eax, %eax
  jnz .Lfinish
  mov .Ldata_list_lock(%rbx), %rdi
  lea .Ldata_deadline(%rbx), %rsi
  call *.Ldata_timed_lock(%rbx)
  test %eax, %eax
  jnz .Lunlock
  mov .Ldata_list_lock(%rbx), %rdi
  call *.Ldata_unlock(%rbx)

  movl $0, .Loutcome(%r14)  # kFailed
  mov .Ldata_gate(%rbx), %rdi
  test %rdi, %rdi
  jz .Lload
  movq $4096, .Lkept(%r14)
  xor %esi, %esi  # __register_atfork(gate, NULL, NULL, gate as the handle of a module)
  xor %edx, %edx
  mov %rdi, %rcx
  call *.Ldata_register_atfork(%rbx)
.Lload:
  mov .Ldata_library(%rbx), %rdi
  mov $0x102, %esi  # RTLD_NOW | RTLD_GLOBAL
  call *.Ldata_dlopen(%rbx)
  test %rax, %rax
  jz .Lexplain
  mov %rax, %rdi
  mov .Ldata_function(%rbx), %rsi
  call *.Ldata_dlsym(%rbx)
  test %rax, %rax
  jz .Lexplain
  mov .Ldata_request(%rbx), %rdi
  lea .Loutcome(%r14), %rsi
  call *%rax
  jmp .Lforget_error
.Lexplain:
  call *.Ldata_dlerror(%rbx)
  test %rax, %rax
  jz .Lforget_error
  xor %ecx, %ecx
1:
  mov (%rax,%rcx), %dl
  mov %dl, .Ltext(%r14,%rcx)
  inc %ecx
  test %dl, %dl
  jz .Lforget_error
  cmp $500, %ecx
  jb 1b
.Lforget_error:
  call *.Ldata_dlerror(%rbx)  # The first call takes a message, and the second frees it.
  call *.Ldata_dlerror(%rbx)
  mov .Ldata_gate(%rbx), %rdi
  test %rdi, %rdi
  jz .Lunlock
  call *.Ldata_finalize(%rbx)  # It removes the fork handlers that have this handle.
.Lunlock:
  mov .Ldata_load_lock(%rbx), %rdi
  call *.Ldata_unlock(%rbx)

.Lfinish:
  mov .Ldata_dlerror_offset(%rbx), %rax
  mov %rbp, (%r13,%rax)
  mov %r12d, (%r13)
  mov .Ldata_token(%rbx), %rax
  mov %rax, (%r14)
  shmtrace_nap 250000000
  movq $0, (%r14)
  mov .Ldata_size(%rbx), %rsi
  sub .Lkept(%r14), %rsi
.Lleave:
  mov %r15, %rsp
  mov $11, %eax  # munmap(the start, size)
  lea shmtrace_bootstrap_begin(%rip), %rdi
  jmp *.Ldata_system_call(%rbx)
shmtrace_bootstrap_end:

# Waits until the loader's lock is free, for at most 1 s. The lock's address follows the code.
shmtrace_gate_begin:
  endbr64
  mov $1000, %r9d
1:
  mov shmtrace_gate_end(%rip), %rax
  cmpl $0, (%rax)
  je 2f
  shmtrace_nap 1000000
  dec %r9d
  jnz 1b
2:
  ret
shmtrace_gate_end:
  .popsection
)");
extern "C" [[gnu::visibility("hidden")]] const char shmtrace_bootstrap_begin[], shmtrace_bootstrap_end[],
    shmtrace_gate_begin[], shmtrace_gate_end[];

namespace shmtrace::ctl {
namespace {

// Up to `deadline`, the code above has the same list.
struct BootstrapData {
  uint64_t token, size, writable, writable_size, result, system_call, errno_location, dlerror_offset,
      load_lock, list_lock, timed_lock, unlock, dlopen, dlsym, dlerror, register_atfork, finalize, gate,
      library, function, request;
  timespec deadline;

  char library_text[PATH_MAX];
  char function_text[32];
  shm::AttachRequest request_body;
};

static_assert(Bootstrap::kTokenOffset == 1024 &&
              Bootstrap::kTokenOffset + sizeof(BootstrapData) <= Bootstrap::kReadOnlySize);
static_assert(offsetof(BootstrapResult, reply.outcome) == 8 && offsetof(BootstrapResult, reply.text) == 16 &&
              offsetof(BootstrapResult, kept) == 520 && sizeof(shm::AttachReply::text) > 500 &&
              sizeof(BootstrapResult) <= 1024);
static_assert(shm::AttachReply::kFailed == 0 && shm::AttachReply::kBusy == 2);

timespec lock_deadline() {
  constexpr long kSecond = shm::kSecond;
  timespec time{};
  clock_gettime(CLOCK_REALTIME, &time);
  time.tv_nsec += 5 * shm::kMillisecond;
  return {time.tv_sec + time.tv_nsec / kSecond, time.tv_nsec % kSecond};
}

}  // namespace

std::string Bootstrap::bytes(uint64_t address, uint64_t token, const Glibc& glibc, const std::string& library,
                             const shm::AttachRequest& request) {
  const uint64_t start = address + kTokenOffset;
  BootstrapData data{.token = token,
                     .size = kSize,
                     .writable = address + kReadOnlySize,
                     .writable_size = kGateOffset - kReadOnlySize,
                     .result = address + kResultOffset,
                     .system_call = glibc.system_call,
                     .errno_location = glibc.errno_location,
                     .dlerror_offset = glibc.dlerror_offset,
                     .load_lock = glibc.load_lock,
                     .list_lock = glibc.list_lock,
                     .timed_lock = glibc.timed_lock,
                     .unlock = glibc.unlock,
                     .dlopen = glibc.dlopen,
                     .dlsym = glibc.dlsym,
                     .dlerror = glibc.dlerror,
                     .register_atfork = glibc.register_atfork,
                     .finalize = glibc.finalize,
                     .gate = library != shm::kAttachLibrary ? address + kGateOffset : 0,
                     .library = start + offsetof(BootstrapData, library_text),
                     .function = start + offsetof(BootstrapData, function_text),
                     .request = start + offsetof(BootstrapData, request_body),
                     .deadline = lock_deadline(),
                     .library_text = {},
                     .function_text = {},
                     .request_body = request};
  shm::set_text(data.library_text, library);
  shm::set_text(data.function_text, shm::kAttachFunction);
  std::string bytes(+shmtrace_bootstrap_begin, +shmtrace_bootstrap_end);
  bytes.resize(kTokenOffset);
  return bytes.append(reinterpret_cast<const char*>(&data), sizeof data);
}

std::string Bootstrap::gate_bytes(const Glibc& glibc) {
  return std::string(+shmtrace_gate_begin, +shmtrace_gate_end)
      .append(reinterpret_cast<const char*>(&glibc.load_lock), sizeof glibc.load_lock);
}

}  // namespace shmtrace::ctl

#endif
