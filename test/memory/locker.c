/* Does what its arguments say, in order: lock, emit, load=PLUGIN, crowd, pool, bloat, fork, or room, which
 * prints how many KiB it can still allocate. */
#include <dlfcn.h>
#include <sys/mman.h>

#include "test/process/program.h"

__attribute__((weak)) void emit_many(void);
__attribute__((weak)) void start_idlers(int threads, long events);

static void* allocate(size_t size) {
  return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

int main(int argc, char** argv) {
  enum { kStepKib = 16 };
  void (*emit)(void) = emit_many;
  for (int i = 1; i < argc; ++i) {
    if (is(argv[i], "lock") && mlockall(MCL_CURRENT | MCL_FUTURE) != 0) say("refused");
    if (is(argv[i], "emit")) emit();
    if (is(argv[i], "crowd")) start_idlers(30, 1);
    if (is(argv[i], "pool")) start_idlers(24, 10000);
    if (is(argv[i], "bloat")) CHECK(allocate((size_t)64 << 20) != MAP_FAILED);
    if (strncmp(argv[i], "load=", 5) == 0) {
      void* plugin = dlopen(argv[i] + 5, RTLD_NOW);
      CHECK(plugin != NULL);
      *(void**)&emit = dlsym(plugin, "emit_many");
    }
    if (is(argv[i], "fork")) {
      const pid_t child = fork();
      if (child == 0) continue;
      await_success(child);
      return 0;
    }
    if (is(argv[i], "room")) {
      int kibibytes = 0;
      while (kibibytes < 65536 && allocate((size_t)kStepKib << 10) != MAP_FAILED) kibibytes += kStepKib;
      char line[16];
      snprintf(line, sizeof line, "%d\n", kibibytes);
      CHECK(write(1, line, strlen(line)) > 0);
    }
  }
  return 0;
}
