// What the hooks of --probe share with those of --patch.
#pragma once

#include "lib/core/patch_support.h"
#include "lib/patch/stubs.h"

namespace shmtrace::lib {

struct StubChoice {
  uint32_t stub;  ///< 0 if the call's exit cannot be caught.
  bool is_there;  ///< This is a tail call, and the stub on the stack already does the work.
};

uint32_t add_stub_slowly(StubEntry wanted);

/// The stub that ends `probe`, or a plain call if that is null, for a function with that return address.
inline StubChoice choose_stub(uint64_t return_address, const Probe* probe) {
  if (stubs_are_banned.load(std::memory_order_relaxed)) [[unlikely]] {
    shmtrace_patched_miss();
    return {};
  }
  const uint32_t there = stub_at(return_address);
  for (uint32_t stub = there; stub != 0; stub = shmtrace_stub_table[stub].earlier) {
    if (shmtrace_stub_table[stub].probe() == probe) return {there, true};
  }
  const StubEntry wanted{there != 0 ? shmtrace_stub_table[there].caller : return_address,
                         reinterpret_cast<uint64_t>(probe) / 8, there};
  uint32_t stub = 0;
  find_stub(wanted, stub);
  return {stub != 0 ? stub : add_stub_slowly(wanted), false};
}

/// Records the exit of the patched calls whose return address is at `slot`.
void end_call(const uint64_t* slot);

}  // namespace shmtrace::lib
