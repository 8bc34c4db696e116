// A thread's open calls that have a probe. They serve only to end the spans of calls that an exception or a
// jump has left. Each is known by `slot`, the address of its return address.
#pragma once

#include <cstdint>

#include "lib/patch/probes.h"

namespace shmtrace::lib {

void open_probe(const uint64_t* slot, uint32_t stub);
/// Forgets the call, and records nothing.
void close_probe(const uint64_t* slot);
/// Ends the calls below `slot`, which is in use, and those whose return address has been overwritten.
void end_left_probes(const uint64_t* slot);

void end_without_result(const Probe& probe);

}  // namespace shmtrace::lib
