// What is known of a thread at one moment: its registers, and a copy of the top of its stack.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "collector/sources/profile/unwind_rule.h"
#include "shm/bytes.h"

namespace shmtrace::collector {

class Registers {
 public:
  std::optional<uint64_t> get(uint64_t which) const {
    return which <= kPcRegister && (known_ >> which & 1) != 0 ? std::optional(values_[which]) : std::nullopt;
  }
  void set(uint64_t which, std::optional<uint64_t> value) {
    values_[which] = value.value_or(0);
    known_ = (known_ & ~(uint64_t{1} << which)) | uint64_t{value.has_value()} << which;
  }
  void keep_only(uint64_t pc, uint64_t sp, uint64_t frame_pointer) {
    known_ = 0;
    set(kPcRegister, pc);
    set(shm::kStackPointerRegister, sp);
    set(shm::kFramePointerRegister, frame_pointer);
  }
  /// These two are 0 if they are not known.
  uint64_t pc() const { return values_[kPcRegister]; }
  uint64_t sp() const { return values_[shm::kStackPointerRegister]; }

 private:
  std::array<uint64_t, kPcRegister + 1> values_{};
  uint64_t known_ = 0;
};

struct ThreadState {
  int32_t tid = 0;
  bool is_in_kernel = false;
  Registers registers{};     ///< Those of user space.
  std::string_view stack{};  ///< From the stack pointer upwards.

  std::optional<uint64_t> stack_word(uint64_t address) const {
    const uint64_t at = address - registers.sp();
    if (at >= stack.size() || stack.size() - at < sizeof(uint64_t)) return std::nullopt;
    return shm::get<uint64_t>(&stack[at]);
  }
};

/// For perf_event_attr::sample_regs_user.
uint64_t sampled_registers();
/// From the part of a sample that PERF_SAMPLE_REGS_USER and PERF_SAMPLE_STACK_USER make.
ThreadState state_in_sample(int32_t tid, std::string_view sampled);

/// Reads a sleeping thread through /proc, without stopping it, and puts up to `size` bytes of its stack in
/// `copy`. Only the program counter and the stack pointer can be had. Nothing if the thread is not asleep, or
/// this user may not debug it.
std::optional<ThreadState> state_of_sleeper(int32_t tid, uint64_t size, std::string& copy);

}  // namespace shmtrace::collector
