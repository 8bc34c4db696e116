/* Code in which only one-byte jumps are safe. It prints the results. */
#include <stdio.h>
#include <sys/sdt.h>
#include <unistd.h>

#define FUNCTION(name, code)                                                                     \
  __asm__(".pushsection .text; .p2align 4; .globl " #name "; .type " #name ", @function; " #name \
          ": .cfi_startproc\n" code "\n.cfi_endproc; .size " #name ", . - " #name "; .popsection")

/* A USDT site among the bytes that decide where the jump at the entry lands. */
/* clang-format off */
FUNCTION(looping, "xor %eax, %eax; 1:" STAP_PROBE_ASM(landings, turn, -4@%edi)
                  "add $0x40, %eax; dec %edi; jne 1b; ret");
/* clang-format on */
/* A jump to a distance from a label, into the first five bytes. */
FUNCTION(computed,
         "xor %eax, %eax; nop; add $0x50, %eax; 1: dec %edi; je 2f\n"
         "lea 1b(%rip), %rdx; sub $3, %rdx; jmp *%rdx; 2: ret");
/* A jump at its entry would land 1,164 MiB above it, in the way of the heap. */
FUNCTION(upward, "xor %eax, %eax; 1: inc %eax; dec %rdi; jne 1b; ret");

int looping(int), computed(int), upward(long);

int main(void) {
#if defined(GROWS_HEAP)
  if (sbrk(1500 << 20) == (void*)-1) return 1;
#endif
  printf("%d ", looping(3));
  printf("%d ", computed(2));
  printf("%d\n", upward(5));
  return 0;
}
