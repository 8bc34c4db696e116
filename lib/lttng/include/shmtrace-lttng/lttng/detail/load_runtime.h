/* Under LTTNG_UST_TRACEPOINT_PROBE_DYNAMIC_LINKAGE a program need not be linked with the tracer, and runs
 * where there is none. So this looks for libshmtrace, and hands it the module if it is there. */
#ifndef SHMTRACE_LTTNG_DETAIL_LOAD_RUNTIME_H
#define SHMTRACE_LTTNG_DETAIL_LOAD_RUNTIME_H

#include <dlfcn.h>
#include <errno.h>

#include "module.h"

static void shmtrace_i_lttng_add_if_linked(struct shmtrace_lttng_module* module)
    __attribute__((__weakref__("shmtrace_lttng_add_module")));

SHMTRACE_I_LTTNG_CONSTRUCTOR void shmtrace_i_lttng_load(void) {
  const int saved_errno = errno;
  void (*add)(struct shmtrace_lttng_module*) = shmtrace_i_lttng_add_if_linked;
  if (add == 0) {
    void* const runtime = dlopen("libshmtrace.so.1", RTLD_NOW);
    void* const found = runtime != 0 ? dlsym(runtime, "shmtrace_lttng_add_module") : 0;
    __builtin_memcpy(&add, &found, sizeof add);
    if (add == 0) (void)dlerror();
  }
  if (add != 0) add(&shmtrace_i_lttng_module);
  errno = saved_errno;
}

#endif
