// The thunks and the return stubs, with their unwind information.
//
// A stub calls a function's body in the place of its caller, so that the body returns to the stub:
//
//    0  call *-16(%rsp)      The entry thunk has popped the return address, and left the body's there.
//    4  push caller(%rip)    From the stub's entry in the table.
//   10  jmp  return_thunk    It calls the hook, and returns to the caller. A probe's stub has a call
//   15  ret                  there, which tells the hook whose stub it is.
//
// The body thus finds its stack as it would have, and the processor's prediction of returns stays right. No
// per-thread state says where to return, so longjmp, fibers and forks need no care.
#if defined(__x86_64__)

#include "lib/patch/thunks.h"

#include "lib/patch/stubs.h"

#define SHMTRACE_TEXT_OF(macro) SHMTRACE_QUOTED(macro)
#define SHMTRACE_QUOTED(text) #text

// A thunk's frame, from %rbp: the Registers at -128 and the flags at -136.
asm(R"(
.macro each_scratch_register action
  \action rcx, 1; \action rdx, 2; \action rsi, 6; \action rdi, 7
  \action r8, 8; \action r9, 9; \action r10, 10; \action r11, 11
.endm
.macro store name, number
  mov %\name, \number*8-128(%rbp)
.endm
.macro load name, number
  mov \number*8-128(%rbp), %\name
.endm

# `frame` is how far the caller's stack pointer is above %rsp.
.macro begin_thunk name, frame=8, has_caller=1
  .p2align 4
  .globl \name
  .hidden \name
  .type \name, @function
\name:
  .cfi_startproc
  .cfi_def_cfa_offset \frame
.if !\has_caller
  .cfi_undefined %rip
.endif
  endbr64
.endm
.macro end_thunk name
  .cfi_endproc
  .size \name, . - \name
.endm

# Expects the program's %rax on the stack, and passes its own as the hook's third argument.
.macro call_hook hook, all=0
  push %rbp
  .cfi_adjust_cfa_offset 8
  .cfi_rel_offset %rbp, 0
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  lea -136(%rsp), %rsp
  each_scratch_register store
  mov %rax, %rdx
  lahf
  seto %al
  mov %rax, -136(%rbp)
  mov 8(%rbp), %rax
  store rax, 0
.if \all
  mov (%rbp), %rax
  store rbx, 3; store rax, 5; store r12, 12; store r13, 13; store r14, 14; store r15, 15
.endif
  lea -128(%rbp), %rdi
  lea 16(%rbp), %rsi
  and $-16, %rsp
  call \hook
.endm

.macro restore_registers
  each_scratch_register load
  mov -136(%rbp), %rax
  add $127, %al
  sahf
  load rax, 0
  leave
  .cfi_def_cfa %rsp, 16
  .cfi_restore %rbp
.endm

# What it leaves below the stack pointer is within the red zone, where no signal handler writes.
.macro entry_thunk name, hook
  begin_thunk \name, 16
  call_hook \hook
  mov %rax, -8(%rbp)
  restore_registers
  lea 16(%rsp), %rsp
  .cfi_def_cfa_offset 0
  jmp *-32(%rsp)
  end_thunk \name
.endm

.macro return_thunk name, hook
  begin_thunk \name
  push %rax
  .cfi_def_cfa_offset 16
  call_hook \hook
  restore_registers
  lea 8(%rsp), %rsp
  .cfi_def_cfa_offset 8
  ret
  end_thunk \name
.endm

# One description serves all the stubs of a kind: it finds the stub from the program counter. A frame of size
# zero would make libgcc abort, so the frame's address is above the stack pointer, which has a rule of its own.
# There must be no personality routine: LLVM's unwinder would take the stub for the frame that catches.
.macro stubs name, first, count, opcode, thunk
  .globl \name
  .hidden \name
  .type \name, @function
\name:
  .cfi_startproc
  # The caller's %rsp = %rsp + (%rip % 16 >= 10 ? 8 : 0)
  .cfi_escape 0x16, 7, 11,  0x77, 0,  0x80, 0, 0x3f, 0x1a, 0x3a, 0x2a, 0x33, 0x24,  0x22
  # Its %rip is at p + 4 + the 32-bit word at p, where p = (%rip | 15) - 9. It is masked, since gdb 16
  # shifts negative numbers wrongly.
  .cfi_escape 0x10, 16, 17,  0x80, 0, 0x3f, 0x21, 0x39, 0x1c,  0x12, 0x06, 0x0c, 0xff, 0xff, 0xff, 0xff, 0x1a,  0x22, 0x23, 4
  .set .Lstub, \first
  .rept \count
  call *-16(%rsp)
  push shmtrace_stub_table + 16 * .Lstub(%rip)
  .byte \opcode
  .long \thunk - . - 4
  ret
  .set .Lstub, .Lstub + 1
  .endr
  .cfi_endproc
  .size \name, . - \name
.endm

.pushsection .text
entry_thunk shmtrace_call_thunk, shmtrace_on_call
entry_thunk shmtrace_probe_thunk, shmtrace_on_probe
entry_thunk shmtrace_catch_thunk, shmtrace_on_catch
entry_thunk shmtrace_loader_thunk, shmtrace_on_loader
return_thunk shmtrace_return_thunk, shmtrace_on_return
return_thunk shmtrace_probe_return_thunk, shmtrace_on_probe_return

begin_thunk shmtrace_resume, 0
  lea -8(%rsp), %rsp
  .cfi_def_cfa_offset 8
  jmp *-8(%rsp)
end_thunk shmtrace_resume

# Its caller is a pad, which no unwinder could get past.
begin_thunk shmtrace_usdt_thunk, 8, 0
  push 8(%rsp)
  .cfi_def_cfa_offset 16
  call_hook shmtrace_on_usdt, 1
  restore_registers
  lea 8(%rsp), %rsp
  .cfi_def_cfa_offset 8
  ret
end_thunk shmtrace_usdt_thunk

.set .Lplain, )" SHMTRACE_TEXT_OF(SHMTRACE_PLAIN_STUBS) R"(
.set .Lprobed, )" SHMTRACE_TEXT_OF(SHMTRACE_PROBE_STUBS) R"(
.p2align 4
stubs shmtrace_return_stub, 0, .Lplain, 0xe9, shmtrace_return_thunk
stubs shmtrace_probe_stub, .Lplain, .Lprobed, 0xe8, shmtrace_probe_return_thunk
.popsection
)");

#endif
