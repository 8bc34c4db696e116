// Decides whether a stopped thread may call dlopen from where it is.
//
// It may not if it is part of the way through something that dlopen or our libraries do too: the allocator,
// the loader, fork, or an event. So its whole stack must be free of those, and of any part of libc that is
// not known to be harmless.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ctl/attach/glibc.h"
#include "ctl/attach/held_thread.h"
#include "ctl/attach/process_image.h"
#include "ctl/attach/remote_stack.h"

namespace shmtrace::ctl {

class SafePoints {
 public:
  SafePoints(const ProcessImage& image, const Glibc& glibc);

  /// Null if the thread is at a safe point. Otherwise what it is doing, like "in the loader".
  const char* objection(const HeldThread& thread);

 private:
  enum class Code : uint8_t { kProgram, kLibc, kLoader, kAllocator, kRuntime, kOurOther, kUnknown };

  Code code_at(uint64_t address) const;
  const char* objection_to_place(uint64_t address) const;
  bool is_harmless(uint64_t address) const;
  bool drop_base(std::span<const uint64_t>& frames) const;
  const char* objection_to_frames(std::span<const uint64_t> frames, bool is_waiting, uint64_t stack) const;

  std::vector<std::pair<AddressRange, Code>> modules_;
  std::vector<AddressRange> harmless_;
  AddressRange libc_;
  AddressRange main_stack_;
  uint64_t restorer_;
  bool has_own_allocator_ = false;  // In the executable, where we cannot tell it from the rest.
  RemoteUnwinder unwinder_;
};

}  // namespace shmtrace::ctl
