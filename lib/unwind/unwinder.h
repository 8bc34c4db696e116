// Takes the calling thread's call stack, with or without frame pointers.
//
// libunwind would not do: it keeps a pipe open, and preloading it replaces libgcc's exception handling.
// libgcc's unwinder remembers nothing, and takes a hundred times as long.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shm/functions.h"

namespace shmtrace::lib {

/// The registers of a function that has just made a call.
struct Caller {
  uint64_t address;
  uint64_t stack_pointer;
  uint64_t frame_pointer;
};

/// The caller of the function that this is inlined in. Using it makes that function keep a frame pointer.
[[gnu::always_inline]] inline Caller caller() {
  return {reinterpret_cast<uint64_t>(__builtin_return_address(0)),
          reinterpret_cast<uint64_t>(__builtin_dwarf_cfa()),
          *static_cast<const uint64_t*>(__builtin_frame_address(0))};
}

class Backtrace {
 public:
  /// Takes `depth` frames, not counting those in the runtime libraries at the inner end. Our own are left
  /// out. Returns how many there are. It takes no lock, allocates nothing and reads only memory that is
  /// mapped.
  size_t take(const Caller& from, size_t depth);

  const void* const* data() const { return addresses_; }

 private:
  static constexpr size_t kMostInRuntime = 32;

  const void* addresses_[kMostInRuntime + shm::kMaxStackDepth];
};

}  // namespace shmtrace::lib
