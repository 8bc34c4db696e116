/* Allocates where a preload is most likely to recurse, deadlock or crash. */

#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))
#define KEEP(block) __asm__ volatile("" : : "r"(block) : "memory")
#define CHECK(condition) \
  if (!(condition)) abort()

KEPT void leak_before_libraries(void) { KEEP(malloc(11)); }
__attribute__((used, section(".preinit_array"))) static void (*const kEarliest)(void) = leak_before_libraries;

KEPT void leak_in_handler(int unused) { KEEP(malloc(12 + 0 * (size_t)unused)); }
KEPT void leak_in_fork_handler(void) { KEEP(malloc(13)); }
KEPT void leak_on_fiber(void) { KEEP(malloc(14)); }
KEPT void leak_deep_down(void) { KEEP(malloc(15)); }

/* These have the three kinds of frame: by frame pointer, realigned, and plain. */
KEPT void with_alloca(size_t size) {
  KEEP(alloca(size));
  leak_deep_down();
  KEEP(0);
}

KEPT void realigned(size_t size) {
  _Alignas(128) char bytes[128];
  KEEP(bytes);
  KEEP(alloca(size));
  with_alloca(size);
  KEEP(0);
}

KEPT void with_large_frame(size_t size) {
  char bytes[100000];
  KEEP(bytes);
  realigned(size);
  KEEP(0);
}

KEPT void recurse(int left) {
  if (left == 0) KEEP(malloc(16));
  if (left != 0) recurse(left - 1);
  KEEP(0);
}

#ifdef __x86_64__
/* Says that its caller's frame is where nothing is mapped. */
void lie_about_frame(void);
__asm__(
    ".text\n.globl lie_about_frame\n.type lie_about_frame, @function\nlie_about_frame:\n.cfi_startproc\n"
    "push %rbp\nmovabs $0x7ffffffff000, %rbp\n.cfi_def_cfa %rbp, 16\nmov $17, %edi\ncall malloc@PLT\npop "
    "%rbp\nret\n"
    ".cfi_endproc\n.size lie_about_frame, . - lie_about_frame\n");
#else
KEPT void lie_about_frame(void) { KEEP(malloc(17)); }
#endif

static void run_fiber(void) {
  static ucontext_t fiber;
  static ucontext_t back;
  getcontext(&fiber);
  fiber.uc_stack.ss_size = 32768;
  fiber.uc_stack.ss_sp =
      mmap(NULL, fiber.uc_stack.ss_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  fiber.uc_link = &back;
  makecontext(&fiber, leak_on_fiber, 0);
  swapcontext(&back, &fiber);
}

static atomic_int stopping;
static char* (*touch_storage)(void);
static pthread_key_t keys[64];

static void* busy(void* unused) {
  /* The loader allocates a plugin's thread-local storage at its first use, and libc a block for high keys. */
  KEEP(touch_storage());
  pthread_setspecific(keys[63], malloc(18));
  while (!stopping) {
    void* block = malloc(100);
    KEEP(block);
    free(block);
    usleep(10);
  }
  return unused;
}

int main(int argc, char** argv) {
  CHECK(argc == 2 && dlsym(RTLD_DEFAULT, "no_such_symbol") == NULL && dlerror() != NULL);
  void* plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  CHECK(plugin != NULL);
  *(void**)&touch_storage = dlsym(plugin, "touch_storage");
  for (int i = 0; i < 64; ++i) pthread_key_create(&keys[i], free);

  pthread_t threads[3];
  for (int i = 0; i < 3; ++i) pthread_create(&threads[i], NULL, busy, NULL);
  pthread_atfork(NULL, NULL, leak_in_fork_handler);
  for (int i = 0; i < 30; ++i) {
    const pid_t child = fork();
    if (child == 0) _exit(0);
    int status = 1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
  }
  stopping = 1;
  for (int i = 0; i < 3; ++i) pthread_join(threads[i], NULL);

  signal(SIGUSR1, leak_in_handler);
  raise(SIGUSR1);
  run_fiber();
  with_large_frame(strlen(argv[1]));
  recurse(200);
  lie_about_frame();
  puts("done");
  return 0;
}
