// What a SHMTRACE_PRINTF's format says about reading its arguments. The format itself is applied by the
// tools.
#pragma once

#include "lib/core/site.h"

namespace shmtrace::lib {

/// Makes a pointer a string if its conversion is %s, and only then: %p must not be read through.
void apply_format_to_types(shmtrace_site& site);

/// The most bytes that printf would read of a field, for a site with kHasPrecision.
uint64_t precision_of(const shmtrace_site& site, size_t field, const shmtrace_value* values);

}  // namespace shmtrace::lib
