// Walks the stack by cached unwind rules.
#include "lib/unwind/unwinder.h"

#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <bit>
#include <cstring>

#include "lib/core/preload_support.h"
#include "lib/unwind/frame_rules.h"
#include "lib/unwind/stack_reader.h"
#include "shm/bytes.h"
#include "shm/runtime_libraries.h"
#include "shm/text.h"

namespace shmtrace::lib {
namespace {

// kRuntime is libc, libstdc++ and the like; kTracer is shmtrace, and kStub one of its return stubs.
enum class Owner : uint8_t { kProgram, kRuntime, kTracer, kStub };

// One step of unwinding, from a return address to the next: a FrameRule and the code's Owner, packed in one
// word. Offsets are in words.
struct Step {
  int32_t offset : 24;
  uint32_t base : 2;
  uint32_t frame_pointer : 2;
  uint32_t owner : 4;
  int16_t return_offset;
  int16_t frame_pointer_offset;
};
static_assert(sizeof(Step) == sizeof(uint64_t));

Step pack(const FrameRule& rule, Owner owner) {
  Step step{};
  step.owner = static_cast<uint32_t>(owner);
  step.offset = static_cast<int32_t>(rule.offset / 8);
  step.return_offset = static_cast<int16_t>(rule.return_offset / 8);
  step.frame_pointer_offset = static_cast<int16_t>(rule.frame_pointer_offset / 8);
  step.frame_pointer = static_cast<uint32_t>(rule.frame_pointer);
  const bool fits = step.offset * int64_t{8} == rule.offset &&
                    step.return_offset * int64_t{8} == rule.return_offset &&
                    step.frame_pointer_offset * int64_t{8} == rule.frame_pointer_offset;
  if (fits) step.base = static_cast<uint32_t>(rule.base);
  return step;
}

// A patched function returns to a stub, whose next instruction pushes the real return address from a table.
// See lib/patch/thunks.cc.
constexpr std::string_view kStubCode("\xff\x54\x24\xf0\xff\x35", 6);  // call *-16(%rsp); push N(%rip)
constexpr uint64_t kStubReturn = 4;

bool is_stub(uint64_t return_address) {
  return return_address % 16 == kStubReturn &&
         kStubCode ==
             std::string_view(reinterpret_cast<const char*>(return_address - kStubReturn), kStubCode.size());
}

uint64_t caller_behind_stub(uint64_t return_address) {
  const char* distance = reinterpret_cast<const char*>(return_address - kStubReturn) + kStubCode.size();
  return shm::get<uint64_t>(distance + sizeof(int32_t) + shm::get<int32_t>(distance));
}

[[gnu::noinline]] Step look_up(uint64_t return_address) {
  dl_find_object module{};
  if (_dl_find_object(reinterpret_cast<void*>(return_address - 1), &module) != 0) return {};
  const std::string_view path = module.dlfo_link_map->l_name;
  const Owner owner = shm::is_runtime_library(path)                                         ? Owner::kRuntime
                      : strstr(path.data() + path.rfind('/') + 1, "libshmtrace") != nullptr ? Owner::kTracer
                                                                                            : Owner::kProgram;
  if (owner == Owner::kTracer && is_stub(return_address)) return pack({}, Owner::kStub);
  return pack(find_frame_rule(module.dlfo_eh_frame, return_address - 1), owner);
}

// Steps by return address, shared by all threads with no lock and no ordering. `check` is a hash of the step,
// xor-ed with its key, so an entry that two threads wrote at once reads as a miss.
class StepCache {
 public:
  // `salt` changes when a module is unloaded.
  [[gnu::always_inline]] Step find(uint64_t return_address, uint64_t salt) {
    Entry& entry = entries_[(return_address ^ return_address >> kIndexBits) % (1U << kIndexBits)];
    uint64_t step = entry.step.load(std::memory_order_relaxed);
    if ((entry.check.load(std::memory_order_relaxed) ^ step * shm::kHashMultiplier) != return_address + salt)
        [[unlikely]] {
      step = std::bit_cast<uint64_t>(look_up(return_address));
      entry.step.store(step, std::memory_order_relaxed);
      entry.check.store((return_address + salt) ^ step * shm::kHashMultiplier, std::memory_order_relaxed);
    }
    return std::bit_cast<Step>(step);
  }

 private:
  static constexpr unsigned kIndexBits = 15;
  struct Entry {
    std::atomic<uint64_t> check;
    std::atomic<uint64_t> step;
  };
  Entry entries_[1U << kIndexBits];
};

constinit StepCache steps;

// Moves `at` to its caller. False at the end of the stack, or where it cannot be followed.
[[gnu::always_inline]] inline bool step_out(Caller& at, Step step, StackReader& stack) {
  using Base = FrameRule::Base;
  const auto base = Base(step.base);
  uint64_t frame =
      (base == Base::kStackPointer ? at.stack_pointer : at.frame_pointer) + step.offset * int64_t{8};
  if (base == Base::kNone || (base == Base::kAtFramePointer && !stack.read(frame, frame))) return false;
  if (frame <= at.stack_pointer || !stack.read(frame + step.return_offset * int64_t{8}, at.address))
    return false;
  if (const auto saved = FrameRule::Saved(step.frame_pointer); saved != FrameRule::Saved::kUnchanged) {
    const uint64_t from = saved == FrameRule::Saved::kInFrame ? frame : at.frame_pointer;
    if (!stack.read(from + step.frame_pointer_offset * int64_t{8}, at.frame_pointer)) return false;
  }
  at.stack_pointer = frame;
  at.address &= shm::CallWord::kAddress;  // The top bits may hold a signature.
  return at.address != 0;
}

}  // namespace

size_t Backtrace::take(const Caller& from, size_t depth) {
  const uint64_t salt = shmtrace_preload_unloads * shm::kHashMultiplier;
  StackReader stack(from.stack_pointer);
  size_t size = 0;
  size_t in_runtime = 0;
  for (Caller at = from;;) {
    const Step step = steps.find(at.address, salt);
    if (Owner(step.owner) == Owner::kStub) [[unlikely]] {
      at.address = caller_behind_stub(at.address);
      continue;
    }
    if (Owner(step.owner) == Owner::kRuntime && in_runtime == size && in_runtime < kMostInRuntime)
      ++in_runtime;
    if (Owner(step.owner) != Owner::kTracer) addresses_[size++] = reinterpret_cast<const void*>(at.address);
    if (size == in_runtime + depth || !step_out(at, step, stack)) break;
  }
  return size;
}

}  // namespace shmtrace::lib
