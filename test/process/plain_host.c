/* Knows nothing of shmtrace, and twice loads, calls and unloads the plugin that it is given. */
#include <dlfcn.h>

#include "test/process/program.h"

static void* use_plugin(void* path) {
  static int calls;
  void* plugin = dlopen(path, RTLD_NOW);
  CHECK(plugin != NULL);
  ((void (*)(int))dlsym(plugin, "plugin_call"))(calls++);
  CHECK(dlclose(plugin) == 0);
  return NULL;
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  run_thread(use_plugin, (long)argv[1]);
  use_plugin(argv[1]);
  return 0;
}
