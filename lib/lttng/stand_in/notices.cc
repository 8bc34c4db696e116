// The calls by which programs and LTTng-UST's own preloads tell it of forks, new ids and closed descriptors.
// With no thread, descriptor or cached context, the stand-in has nothing to do about any of them.

#include <unistd.h>

#include <cstdio>

#include "lib/lttng/stand_in/readers.h"

// Callers may pass arguments, which are not read.
#define SHMTRACE_IGNORE(name) \
  SHMTRACE_EXPORT void lttng_ust_##name() {}

SHMTRACE_IGNORE(before_fork)
SHMTRACE_IGNORE(after_fork_parent)
SHMTRACE_IGNORE(after_fork_child)
SHMTRACE_IGNORE(urcu_before_fork)
SHMTRACE_IGNORE(urcu_after_fork_parent)
SHMTRACE_IGNORE(urcu_after_fork_child)
SHMTRACE_IGNORE(after_setns)
SHMTRACE_IGNORE(after_unshare)
SHMTRACE_IGNORE(after_setuid)
SHMTRACE_IGNORE(after_setgid)
SHMTRACE_IGNORE(after_seteuid)
SHMTRACE_IGNORE(after_setegid)
SHMTRACE_IGNORE(after_setreuid)
SHMTRACE_IGNORE(after_setregid)
SHMTRACE_IGNORE(after_setresuid)
SHMTRACE_IGNORE(after_setresgid)
SHMTRACE_IGNORE(context_procname_reset)
SHMTRACE_IGNORE(dl_update)
SHMTRACE_IGNORE(common_ctor)
SHMTRACE_IGNORE(common_alloc_tls)
SHMTRACE_IGNORE(libc_wrapper_malloc_ctor)
SHMTRACE_IGNORE(lock_fd_tracker)
SHMTRACE_IGNORE(unlock_fd_tracker)
SHMTRACE_IGNORE(delete_fd_from_tracker)
SHMTRACE_IGNORE(tp_init)
SHMTRACE_IGNORE(tp_exit)
SHMTRACE_IGNORE(tp_probe_prune_release_queue)

SHMTRACE_EXPORT int lttng_ust_cancelstate_disable_push() { return 0; }
SHMTRACE_EXPORT int lttng_ust_cancelstate_disable_pop() { return 0; }
SHMTRACE_EXPORT int lttng_ust_add_fd_to_tracker(int descriptor) { return descriptor; }
SHMTRACE_EXPORT int lttng_ust_safe_closefrom_fd(int first, int (*close)(int)) {
  for (int descriptor = first, end = getdtablesize(); descriptor < end; ++descriptor) close(descriptor);
  return 0;
}
SHMTRACE_EXPORT int lttng_ust_safe_close_range_fd(unsigned first, unsigned last, int flags,
                                                  int (*close_range)(unsigned, unsigned, int)) {
  return close_range(first, last, flags);
}
SHMTRACE_EXPORT int lttng_ust_safe_close_fd(int descriptor, int (*close)(int)) { return close(descriptor); }
SHMTRACE_EXPORT int lttng_ust_safe_fclose_stream(FILE* stream, int (*close)(FILE*)) { return close(stream); }
