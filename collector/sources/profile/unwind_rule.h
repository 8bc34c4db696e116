// How to get from a function's frame to its caller's at any instruction, for all the integer registers.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "shm/unwind/frame_program.h"

namespace shmtrace::collector {

// Registers have DWARF's numbers, and the program counter comes last.
#ifdef __x86_64__
inline constexpr uint64_t kPcRegister = 16;
#else
inline constexpr uint64_t kPcRegister = 32;
#endif

/// The Row of a shm::FrameProgram. Its expressions lie in its module's tables.
struct UnwindRule {
  struct Saved {
    uint64_t which;
    shm::RegisterRule rule;
  };

  uint64_t return_register = kPcRegister;
  /// The frame's address is `frame_expression` or, if that is empty, this register plus the offset.
  uint64_t frame_register = UINT64_MAX;
  int64_t frame_offset = 0;
  std::string_view frame_expression{};
  std::vector<Saved> saved{};  ///< A register that is not listed is the same in the caller.

  /// True for the function that a thread starts in.
  bool has_no_caller() const {
    const Saved* address = find(return_register);
    return address != nullptr && address->rule.kind == shm::RegisterRule::Kind::kUndefined;
  }
  const Saved* find(uint64_t which) const {
    for (const Saved& each : saved) {
      if (each.which == which) return &each;
    }
    return nullptr;
  }

  void set_frame_register(uint64_t which) {
    frame_register = which;
    frame_expression = {};
  }
  void set_frame_offset(int64_t offset) { frame_offset = offset; }
  void set_frame_expression(std::string_view expression) { frame_expression = expression; }
  void set(uint64_t which, const shm::RegisterRule& rule) {
    constexpr size_t kUsualCount = 8;
    saved.reserve(kUsualCount);
    std::erase_if(saved, [&](const Saved& each) { return each.which == which; });
    if (which <= kPcRegister && rule.kind != shm::RegisterRule::Kind::kSame) saved.push_back({which, rule});
  }
  void restore(uint64_t which, const UnwindRule& initial) {
    const Saved* first = initial.find(which);
    set(which, first != nullptr ? first->rule : shm::RegisterRule{});
  }
};

}  // namespace shmtrace::collector
