// Gives out the return stubs of thunks.cc: one for each place that a patched function returns to.
//
// A stub's entry in the table never changes once it is given out, and no stub is ever taken back: any stack
// may still hold its address.
#pragma once

#include <atomic>
#include <cstdint>

#include "shm/text.h"

#define SHMTRACE_PLAIN_STUBS 114688
#define SHMTRACE_PROBE_STUBS 16384

namespace shmtrace::lib {

struct Probe;

/// What is to happen at a return. If one patched function jumps to another, the stub that it put on the stack
/// may have to make way for one that does both their work.
struct StubEntry {
  uint64_t caller;
  uint64_t probe_words : 46;  ///< The address of the Probe to end, in words. 0: end the function's call.
  uint64_t earlier : 18;      ///< The number of the stub that this one replaces, or 0.

  const Probe* probe() const { return reinterpret_cast<const Probe*>(uint64_t{probe_words} * 8); }
};
static_assert(sizeof(StubEntry) == 16);

inline constexpr uint32_t kStubCount = SHMTRACE_PLAIN_STUBS + SHMTRACE_PROBE_STUBS;
inline constexpr uint64_t kStubSize = 16;
inline constexpr uint64_t kStubCallSize = 4;
inline constexpr unsigned kStubIndexBits = 18;

#pragma GCC visibility push(hidden)
extern "C" const char shmtrace_return_stub[];
/// By a stub's number. Number 0 stands for none.
extern "C" StubEntry shmtrace_stub_table[kStubCount];
/// Stubs' numbers, by a hash of their entries, with open addressing.
extern std::atomic<uint32_t> stub_index[1U << kStubIndexBits];
#pragma GCC visibility pop

inline uint64_t address_of_stub(uint32_t stub) {
  return reinterpret_cast<uint64_t>(shmtrace_return_stub) + stub * kStubSize;
}

/// The number of the stub that holds `address`, or 0.
inline uint32_t stub_at(uint64_t address) {
  const uint64_t stub = (address - address_of_stub(0)) / kStubSize;
  return stub < kStubCount ? static_cast<uint32_t>(stub) : 0;
}

/// The place in the index that has the stub for `wanted`, or else the empty place where it belongs. `stub` is
/// set to what was there.
inline std::atomic<uint32_t>& find_stub(const StubEntry& wanted, uint32_t& stub) {
  for (uint64_t at = shm::hash_index(wanted.caller, kStubIndexBits);; ++at) {
    std::atomic<uint32_t>& place = stub_index[at % (1U << kStubIndexBits)];
    stub = place.load(std::memory_order_acquire);  // Pairs with the CAS in add_stub().
    const StubEntry& found = shmtrace_stub_table[stub];
    if (stub == 0 || (found.caller == wanted.caller && found.probe_words == wanted.probe_words &&
                      found.earlier == wanted.earlier)) {
      return place;
    }
  }
}

/// Returns 0 if the call must not get a stub, or there is none left. It calls into libc.
uint32_t add_stub(const StubEntry& wanted);

/// From now on, no call gets a stub.
inline constinit std::atomic<bool> stubs_are_banned{false};
/// From now on, only callers that have an unwind table get one.
inline constinit std::atomic<bool> callers_are_doubted{false};

}  // namespace shmtrace::lib
