// A marker whose last field is the call stack.
#pragma once

#include <shmtrace/shmtrace.h>

#include <algorithm>

#include "lib/core/preload_support.h"
#include "lib/unwind/unwinder.h"

/// For a marker's last argument. It is evaluated where the marker's site is in scope, and only if that is on.
#define SHMTRACE_STACK_FIELD(storage, from, most) \
  SHMTRACE_ARRAY(                                 \
      stack, (storage).data(),                    \
      (storage).take(from, std::min<size_t>(most, shmtrace_preload_stack_depth(shmtrace_i_site))))

/// Whether a marker may be on. It takes one load and no registers, so that a function whose marker is off is
/// a test and a jump.
#define SHMTRACE_MAY_BE_ON(name)                                                 \
  __extension__({                                                                \
    shmtrace_site* site;                                                         \
    SHMTRACE_I_DEFINE_SITE(site, SHMTRACE_I_KIND_QUERY, 0, name, name, "", (~)); \
    __builtin_expect(shmtrace_i_flag(site) != 0, 0);                             \
  })
