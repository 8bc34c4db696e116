// Lists LTTng-UST tracepoints as markers.
#pragma once

#include <span>

#include "lib/core/site.h"

namespace shmtrace::lib {

/// Adds the events to the catalogue, except those that are there already.
void register_events(std::span<shmtrace_lttng_event* const> events);

/// Gives a point the flag and the probe of a listed event; or with null, takes them away. `route` is another
/// flag to use.
void bind(shmtrace_lttng_point& point, shmtrace_lttng_event* event,
          const std::atomic<uint64_t>* route = nullptr);

}  // namespace shmtrace::lib
