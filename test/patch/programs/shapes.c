/* Functions that begin in every way that a patch must move, or must leave alone. Exits with 0 if all work. */
#include <immintrin.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

__asm__(
    ".macro fn name; .p2align 4; .globl \\name; .type \\name, @function; \\name: .cfi_startproc; .endm\n"
    ".macro end name; .cfi_endproc; .size \\name, . - \\name; .endm\n"
    ".macro grow; push %rbx; .cfi_adjust_cfa_offset 8; .endm\n"
    ".macro shrink; pop %rbx; .cfi_adjust_cfa_offset -8; .endm\n"
    ".pushsection .data; seven: .long 7; .p2align 3; pointer: .quad s_tiny; .popsection\n"
    ".pushsection .text\n"
    "fn s_tiny; mov %edi, %eax; ret; end s_tiny\n"
    "fn s_endbr; endbr64; lea 1(%rdi), %eax; ret; end s_endbr\n"
    "fn s_relative; cmpl $7, seven(%rip); sete %al; movzbl %al, %eax; ret; end s_relative\n"
    "fn s_branch; test %edi, %edi; je 1f; mov $1, %eax; ret; 1: mov $2, %eax; ret; end s_branch\n"
    "fn s_jump; jmp s_tiny; end s_jump\n"
    "fn s_call; grow; call s_tiny; shrink; ret; end s_call\n"
    "fn s_call_pointer; grow; call *pointer(%rip); shrink; ret; end s_call_pointer\n"
    /* A loop, and a switch's case, that begin within the first five bytes. */
    "fn s_loop; xor %eax, %eax; 1: add $0x60, %eax; dec %edi; jne 1b; ret; end s_loop\n"
    "fn s_switch; xor %eax, %eax; 1: add $0x50, %eax; dec %edi; lea 3f(%rip), %rdx; movslq (%rdx,%rdi,4), "
    "%rcx\n"
    "  add %rdx, %rcx; jmp *%rcx; 2: ret; end s_switch\n"
    ".pushsection .rodata; .p2align 2; 3: .long 2b - 3b, 1b - 3b; .popsection\n"
    /* Those that are refused. */
    "fn r_spin; 1: dec %edi; jne 1b; mov %edi, %eax; ret; end r_spin\n"
    "fn r_reads; mov (%rsp), %rax; ret; end r_reads\n"
    "fn r_forwards; nop; jmp r_reads; end r_forwards\n"
    "fn r_retpoline; call 1f; int3; 1: mov %rdi, (%rsp); ret; end r_retpoline\n"
    ".p2align 4; .globl r_bare; .type r_bare, @function; r_bare: mov $3, %eax; ret; .size r_bare, . - "
    "r_bare\n"
    /* Returns 0 if a call of s_nothing has changed no register and no flag. */
    "fn s_nothing; nopl 0(%rax,%rax); ret; end s_nothing\n"
    "fn keeps_registers; grow\n"
    "  .irp r, rax, rcx, rdx, rsi, r8, r9, r10, r11; mov %rdi, %\\r; .endr\n"
    "  .irp n, 0, 1, 7, 8, 15; movq %rdi, %xmm\\n; .endr\n"
    "  mov $0x80, %bl; add %bl, %bl; call s_nothing; jnc 1f; jno 1f; jne 1f\n"
    "  .irp r, rax, rcx, rdx, rsi, r8, r9, r10, r11; cmp %rdi, %\\r; jne 1f; .endr\n"
    "  .irp n, 0, 1, 7, 8, 15; movq %xmm\\n, %rax; cmp %rdi, %rax; jne 1f; .endr\n"
    "  xor %edi, %edi; 1: mov %rdi, %rax; shrink; ret; end keeps_registers\n"
    ".popsection");

int s_tiny(int), s_endbr(int), s_relative(void), s_branch(int), s_jump(int), s_call(int), s_call_pointer(int);
int s_loop(int), s_switch(long), r_spin(int), r_bare(void);
char *r_reads(void), *r_forwards(void);
long keeps_registers(long);

#define APART __attribute__((noinline))
static volatile int one = 1;

APART long s_stack(long a, long b, long c, long d, long e, long f, long g, long h) {
  return a + b + c + d + e + f + 10 * g + 100 * h;
}
APART long double s_x87(long double x) { return x * 3; }
APART double s_variadic(int count, ...) {
  va_list rest;
  va_start(rest, count);
  double sum = 0;
  while (count-- > 0) sum += va_arg(rest, double);
  va_end(rest);
  return sum;
}
APART __attribute__((target("avx"))) __m256d s_avx(__m256d x) { return x + x; }
APART __attribute__((target("avx512f"))) __m512d s_avx512(__m512d x) { return x + x; }
static __attribute__((target("avx"))) int keeps_avx(void) { return s_avx(_mm256_set1_pd(one))[3] == 2; }
static __attribute__((target("avx512f"))) int keeps_avx512(void) {
  return s_avx512(_mm512_set1_pd(one))[7] == 2;
}

/* Calls s_tiny from code that belongs to no module. */
static int call_from_generated_code(void) {
  static const char kCode[] = "\x53\xff\xd6\x5b\xc3"; /* push %rbx; call *%rsi; pop %rbx; ret */
  void* page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return ((int (*)(int, int (*)(int)))memcpy(page, kCode, sizeof kCode))(0, s_tiny);
}

#define CHECK(test) \
  if (!(test)) return puts(#test), 1

int main(int argc, char** argv) {
  if (argc > 1 && argv[1][0] == 'g') return call_from_generated_code();
  /* Enough to fill sub-buffers, which takes the hooks' slow path. */
  for (int turn = 0; turn < 5000; ++turn) {
    CHECK(s_tiny(4) == 4 && s_endbr(4) == 5 && s_relative() == 1);
    CHECK(s_branch(1) == 1 && s_branch(0) == 2);
    CHECK(s_jump(4) == 4 && s_call(5) == 5 && s_call_pointer(6) == 6);
    CHECK(s_loop(3) == 0x120 && s_switch(2) == 0xa0);
    CHECK(r_spin(3) == 0 && r_bare() == 3);
    CHECK((unsigned long)(r_reads() - (char*)main) < 4096 &&
          (unsigned long)(r_forwards() - (char*)main) < 4096);
    CHECK(keeps_registers(0x1234567890) == 0);
    CHECK(s_stack(one, one, one, one, one, one, 2 * one, 3 * one) == 326);
    CHECK(s_x87(one) == 3 && s_variadic(2 * one, 1.5, 2.0) == 3.5);
    CHECK(!__builtin_cpu_supports("avx") || keeps_avx());
    CHECK(!__builtin_cpu_supports("avx512f") || keeps_avx512());
  }
  return 0;
}
