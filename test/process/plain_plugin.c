/* A plugin that knows nothing of shmtrace. */
#include <dlfcn.h>

/* The loader searches the RUNPATH of dlopen's caller, so this must not be a tail call. */
void* plugin_load(const char* name) {
  void* volatile handle = dlopen(name, RTLD_NOW);
  return handle;
}
