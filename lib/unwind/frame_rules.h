// Reads from a module's .eh_frame how to get from a function's frame to its caller's.
#pragma once

#include <cstdint>

namespace shmtrace::lib {

/// The frame's address (DWARF's CFA) is the caller's stack pointer.
struct FrameRule {
  enum class Base : uint8_t {
    kNone,  ///< The stack ends here, or cannot be followed.
    kStackPointer,
    kFramePointer,
    kAtFramePointer,  ///< The address is stored there: the function realigns its stack.
  };
  enum class Saved : uint8_t { kUnchanged, kInFrame, kAtFramePointer };

  Base base = Base::kNone;
  int64_t offset = 0;
  int64_t return_offset = 0;  ///< From the frame's address.
  Saved frame_pointer = Saved::kUnchanged;
  int64_t frame_pointer_offset = 0;
  uint64_t function = 0;  ///< Where the code that the table describes begins.
};

/// The rule for the instruction at `address`. `index` is the module's .eh_frame_hdr, or null.
FrameRule find_frame_rule(const void* index, uint64_t address);

}  // namespace shmtrace::lib
