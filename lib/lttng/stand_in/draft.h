// Where an event's fields gather while its probe hands them over, one call at a time.
//
// They cannot go straight to a ring. A filter needs them all first, and a field's expression may itself
// trace, block or fork.
#pragma once

#include <cstddef>

#include "lib/include/shmtrace/detail/abi.h"

namespace shmtrace::stand_in {

struct Step;

/// The bytes of strings and arrays follow it.
struct Draft {
  size_t size;  ///< Of its mapping.
  const Step* step;
  char* next_byte;
  /// As the runtime takes them. For a packed event, its words.
  shmtrace_value values[SHMTRACE_I_LTTNG_MAX_FIELDS];

  char* bytes() { return reinterpret_cast<char*>(this + 1); }
  size_t room() const { return reinterpret_cast<const char*>(this) + size - next_byte; }
};

/// A thread's draft. An event that interrupts another, or that another's field emits, maps one for itself.
struct DraftCache {
  Draft* kept;
  bool is_busy;
};

}  // namespace shmtrace::stand_in
