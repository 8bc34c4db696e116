/* Loads the plugin argv[1], says "ready", waits for the end of its input, and fires a marker in each part. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "placed.h"

int main(int argc, char** argv) {
  void* plugin = dlopen(argv[argc - 1], RTLD_NOW);
  void* symbol = plugin ? dlsym(plugin, "plugin_run") : plugin;
  void (*plugin_run)(void);
  if (!symbol) {
    fprintf(stderr, "%s\n", dlerror());
    return 1;
  }
  memcpy(&plugin_run, &symbol, sizeof plugin_run);
  puts("ready");
  fflush(stdout);
  while (getchar() != EOF) {
  }
  SHMTRACE_EVENT("part:main");
  inlined("main");
  archive_run();
  library_run();
  plugin_run();
  return dlclose(plugin);
}
