// Walks a copy of another thread's stack by the modules' unwind tables, so it needs no frame pointers.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "collector/sources/profile/address_space.h"
#include "collector/sources/profile/sampled_callers.h"
#include "collector/sources/profile/thread_state.h"

namespace shmtrace::collector {

class SampleUnwinder {
 public:
  SampledStack unwind(AddressSpace& space, const ThreadState& state);
  /// Lets go of the stacks that were seen so far, and with them of modules that nothing else uses.
  void forget_stacks();

 private:
  class Walk;
  // Between two batches of samples, the program has pushed all this out of the CPU's caches. So the two
  // tables are direct-mapped, and an entry holds all that the usual case reads.
  struct alignas(32) KnownPlace {
    uint64_t address = 0;
    const CodePlace* place = nullptr;
    QuickStep step{};
    uint32_t version = 0;  ///< Of the address space.
  };
  struct KnownCallers {
    uint64_t hash = 0;
    std::shared_ptr<SampledCallers> callers;
  };
  static constexpr unsigned kCacheBits = 14;

  /// Valid until the next call.
  const KnownPlace& place_at(AddressSpace& space, uint64_t address, int32_t tid);
  SampledStack share(bool is_in_kernel, bool is_cut);

  std::vector<KnownPlace> known_places_ = std::vector<KnownPlace>(size_t{1} << kCacheBits);
  std::vector<KnownCallers> known_callers_ = std::vector<KnownCallers>(size_t{1} << kCacheBits);
  std::vector<const CodePlace*> places_;  // Of the current walk.
};

}  // namespace shmtrace::collector
