/* Hands the module to a libshmtrace that it is linked with. */
#ifndef SHMTRACE_LTTNG_DETAIL_LINK_RUNTIME_H
#define SHMTRACE_LTTNG_DETAIL_LINK_RUNTIME_H

#include "module.h"

SHMTRACE_I_LTTNG_CONSTRUCTOR void shmtrace_i_lttng_link(void) {
  shmtrace_lttng_add_module(&shmtrace_i_lttng_module);
}

#endif
