// Walks a copy of another thread's stack by the modules' unwind tables, so it needs no frame pointers.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "collector/sources/profile/address_space.h"
#include "collector/sources/profile/sampled_stack.h"
#include "collector/sources/profile/thread_state.h"

namespace shmtrace::collector {

class SampleUnwinder {
 public:
  std::shared_ptr<SampledStack> unwind(AddressSpace& space, const ThreadState& state);
  /// Lets go of the stacks that were seen so far, and with them of modules that nothing else uses.
  void forget_stacks();

 private:
  class Walk;
  struct KnownPlace {
    uint64_t version = 0;  ///< Of the address space.
    uint64_t address = 0;
    const CodePlace* place = nullptr;
  };
  static constexpr unsigned kCacheBits = 13;

  const CodePlace& place_at(AddressSpace& space, uint64_t address, int32_t tid);
  std::shared_ptr<SampledStack> share(bool is_in_kernel, bool is_cut);

  std::vector<KnownPlace> known_places_ = std::vector<KnownPlace>(size_t{1} << kCacheBits);
  std::vector<const CodePlace*> places_;                                // Of the current walk.
  std::unordered_map<uint64_t, std::shared_ptr<SampledStack>> stacks_;  // By their hashes.
  size_t stacks_places_ = 0;
};

}  // namespace shmtrace::collector
