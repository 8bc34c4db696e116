/* Unmaps a fiber's stack that the unwinder has read. Another fiber then allocates from hand-written code
 * whose unwind table is wrong and leads into that stack. It does so in the main thread and in another. */

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

#define KEEP(block) __asm__ volatile("" : : "r"(block) : "memory")

enum { kStackSize = 64 * 1024 };

#ifdef __x86_64__
/* Its table calls %rbp the frame pointer, but %rbp holds the argument. */
void leak_with_frame_at(char* frame);
__asm__(
    ".text\n.globl leak_with_frame_at\n.type leak_with_frame_at, "
    "@function\nleak_with_frame_at:\n.cfi_startproc\n"
    "push %rbp\nmov %rdi, %rbp\n.cfi_def_cfa %rbp, 16\nmov $21, %edi\ncall malloc@PLT\npop %rbp\nret\n"
    ".cfi_endproc\n.size leak_with_frame_at, . - leak_with_frame_at\n");
#else
__attribute__((noinline)) void leak_with_frame_at(char* frame) { KEEP(malloc(21 + (frame == NULL))); }
#endif

static char* unmapped;

static void leak_across_pages(void) {
  char large[3 * 4096];
  KEEP(large);
  KEEP(malloc(20));
}

static void point_at_each_page(void) {
  for (int offset = 256; offset < kStackSize; offset += 4096) leak_with_frame_at(unmapped + offset);
}

static void run_on(char* stack, void (*body)(void)) {
  ucontext_t back;
  ucontext_t fiber;
  getcontext(&fiber);
  fiber.uc_stack.ss_sp = stack;
  fiber.uc_stack.ss_size = kStackSize;
  fiber.uc_link = &back;
  makecontext(&fiber, body, 0);
  swapcontext(&back, &fiber);
}

static void* run_fibers(void* unused) {
  char* stacks =
      mmap(NULL, (size_t)2 * kStackSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  unmapped = stacks + kStackSize;
  run_on(unmapped, leak_across_pages);
  munmap(unmapped, kStackSize);
  run_on(stacks, point_at_each_page);
  return unused;
}

int main(void) {
  run_fibers(NULL);
  pthread_t thread;
  pthread_create(&thread, NULL, run_fibers, NULL);
  pthread_join(thread, NULL);
  puts("done");
  return 0;
}
