// Faults in a function's first instructions, and throws from the signal's handler. Needs
// -fnon-call-exceptions.
#include <sys/sdt.h>

#include <csignal>
#include <cstdio>
#include <initializer_list>

#define TRACED extern "C" __attribute__((noinline, weak))

TRACED int t_first(int* from) { return *from + 1; }
TRACED int t_after_usdt(int* from) {
  DTRACE_PROBE(faults, before);
  return *from + 2;
}
extern "C" int t_after_push(int*from), t_call(int*from);
asm(R"(
.macro saving_rbx name, work:vararg
  .pushsection .text
  .globl \name
  .type \name, @function
\name: .cfi_startproc
  push %rbx
  .cfi_def_cfa_offset 16
  .cfi_offset %rbx, -16
  xor %ebx, %ebx
  \work
  pop %rbx
  .cfi_def_cfa_offset 8
  ret
  .cfi_endproc
  .size \name, . - \name
  .popsection
.endm
saving_rbx t_after_push, mov (%rdi), %eax
saving_rbx t_call, call *(%rdi)
)");

int main() {
  struct sigaction action {};
  action.sa_handler = [](int signal) { throw signal; };
  action.sa_flags = SA_NODEFER;
  sigaction(SIGSEGV, &action, nullptr);
  for (int (*const function)(int*) : {t_first, t_after_usdt, t_after_push, t_call}) {
    register long kept asm("rbx") = 42;
    asm volatile("" : "+r"(kept));
    try {
      function(nullptr);
    } catch (int signal) {
      asm volatile("" : "+r"(kept));
      printf("%d %ld\n", signal, kept);
    }
  }
}
