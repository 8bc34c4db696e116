// Applies one unwind rule after another to a thread's registers.
#include "collector/sources/profile/sample_unwinder.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <span>
#include <utility>

#include "collector/sources/perf/proc_files.h"
#include "collector/sources/profile/dwarf_expression.h"
#include "shm/functions.h"
#include "shm/text.h"

namespace shmtrace::collector {
namespace {

constexpr size_t kMostSampledFrames = 1024;

const CodePlace place_in_no_module;

#ifdef __x86_64__
// The bytes that a prologue takes off the stack pointer with `sub $N, %rsp` or `add $-128, %rsp`.
uint64_t size_of_locals(std::string_view code) {
  uint64_t size = 0;
  for (; code.size() >= 4; code.remove_prefix(1)) {
    if (code.starts_with("\x48\x83\xec") || code.starts_with("\x48\x83\xc4\x80")) size += uint8_t(code[3]);
    if (code.starts_with("\x48\x81\xec") && code.size() >= 7) size += shm::get<uint32_t>(&code[3]);
    if (code.starts_with("\xc9\xc3")) break;  // leave; ret
  }
  return size;
}
#endif

}  // namespace

class SampleUnwinder::Walk {
 public:
  Walk(SampleUnwinder& unwinder, AddressSpace& space, const ThreadState& state)
      : unwinder_(unwinder), space_(space), state_(state), registers_(state.registers) {}

  enum class End : uint8_t { kThreadStart, kCut, kNeedsAllRegisters };

  /// Appends the frames. If it `is_quick`, it mostly follows only the stack pointer and the frame pointer.
  End run(std::vector<const CodePlace*>& places, bool is_quick) {
    using enum CodePlace::Kind;
    // A call may be its function's last instruction, so a return address is looked up one byte earlier.
    bool has_called = false;
    bool has_dropped_registers = false;
    for (size_t steps = 0; steps < kMostSampledFrames && registers_.pc() != 0; ++steps) {
      const uint64_t address = registers_.pc() - (has_called ? 1 : 0);
      const KnownPlace& known = unwinder_.place_at(space_, address, state_.tid);
      if (is_quick && known.step.base != shm::FrameRule::Base::kNone) [[likely]] {
        places.push_back(known.place);
        if (!take_quick_step(known.step)) return End::kCut;
        has_called = has_dropped_registers = true;
        continue;
      }
      const CodePlace& place = *known.place;
      if (place.module == nullptr && !space_.is_code(address)) return End::kCut;
      if (place.module != nullptr || places.empty() || places.back() != &place) places.push_back(&place);
      if (place.kind == kThreadStart) return End::kThreadStart;
      place_ = &place;
      module_base_ = address - place.address;
      is_return_stub_ = false;
      const UnwindRule* rule = place.kind != kUndescribed ? place.module->rule_at(place.address) : nullptr;
      if (!(rule != nullptr ? apply(*rule) : follow_frame_pointer()))
        return has_dropped_registers ? End::kNeedsAllRegisters : End::kCut;
      if (is_return_stub_ && has_called) places.pop_back();
      has_called = place.kind != kSignalReturn;
    }
    return End::kCut;
  }

 private:
  bool take_quick_step(QuickStep step) {
    const uint64_t sp = registers_.sp();
    uint64_t frame_pointer = registers_.get(shm::kFramePointerRegister).value_or(0);
    const uint64_t frame =
        (step.base == shm::FrameRule::Base::kStackPointer ? sp : frame_pointer) + step.frame_offset;
    const std::optional<uint64_t> return_address = state_.stack_word(frame + step.return_offset);
    if (frame <= sp || !return_address) return false;
    if (const uint64_t slot = frame + step.frame_pointer_offset; step.frame_pointer_offset != 0 && slot >= sp)
      frame_pointer = state_.stack_word(slot).value_or(0);
    registers_.keep_only(*return_address & shm::CallWord::kAddress, frame, frame_pointer);
    return true;
  }

  // Generated code has no tables, but often keeps a frame pointer.
  bool follow_frame_pointer() {
    const uint64_t frame = registers_.get(shm::kFramePointerRegister).value_or(0);
    const std::optional<uint64_t> return_address = state_.stack_word(frame + 8);
    if (frame < registers_.sp() || !return_address) return false;
    registers_.keep_only(*return_address & shm::CallWord::kAddress, frame + 16,
                         state_.stack_word(frame).value_or(0));
    return true;
  }

  bool apply(const UnwindRule& rule) {
    const std::optional<uint64_t> frame = frame_address(rule);
    if (!frame) return false;
    Registers caller = registers_;
    caller.set(shm::kStackPointerRegister, frame);
    for (const auto& [which, saved] : rule.saved) caller.set(which, value_in_caller(which, saved, *frame));
    // The top bits of a return address may hold a signature.
    caller.set(kPcRegister, caller.get(rule.return_register).value_or(0) & shm::CallWord::kAddress);
    const bool has_moved = caller.sp() > registers_.sp() ||
                           (caller.sp() == registers_.sp() && caller.pc() != registers_.pc()) ||
                           place_->kind == CodePlace::Kind::kSignalReturn;
    registers_ = caller;
    return has_moved;
  }

  std::optional<uint64_t> frame_address(const UnwindRule& rule) {
    if (!rule.frame_expression.empty()) return evaluate(rule.frame_expression, 0);
    std::optional<uint64_t> base = registers_.get(rule.frame_register);
    if (!base && rule.frame_register == shm::kFramePointerRegister) base = infer_frame_pointer(rule);
    return base ? std::optional(*base + rule.frame_offset) : std::nullopt;
  }

  std::optional<uint64_t> value_in_caller(uint64_t which, const shm::RegisterRule& rule, uint64_t frame) {
    using enum shm::RegisterRule::Kind;
    if (rule.kind == kInFrame) [[likely]] {
      // The tables do not say when an epilogue has popped a register.
      const uint64_t slot = frame + rule.number;
      return slot < registers_.sp() ? registers_.get(which) : state_.stack_word(slot);
    }
    if (rule.kind == kFramePlus) return frame + rule.number;
    if (rule.kind == kInRegister) return registers_.get(rule.number);
    if (rule.kind == kUndefined) return std::nullopt;
    const std::optional<uint64_t> result = evaluate(rule.expression, frame);
    return result && rule.kind == kAtExpression ? read(*result) : result;
  }

  std::optional<uint64_t> evaluate(std::string_view expression, uint64_t first) {
    return evaluate_expression(expression, first, registers_,
                               [this](uint64_t address) { return read(address); });
  }

  // The stubs that catch a patched function's return keep its return address in a table of their module.
  std::optional<uint64_t> read(uint64_t address) {
    if (const std::optional<uint64_t> word = state_.stack_word(address)) return word;
    const bool is_in_module = address - module_base_ < place_->module->loaded().file.memory_size;
    if (!is_in_module || address - state_.registers.sp() < kLargestStack) return std::nullopt;
    is_return_stub_ = true;
    return space_.constant_at(address, state_.tid);
  }

  // /proc does not give a sleeper's frame pointer. Unless the function has called alloca(), that lies above
  // the locals and the registers that it pushed, and has a return address above it.
  std::optional<uint64_t> infer_frame_pointer([[maybe_unused]] const UnwindRule& rule) {
#ifdef __x86_64__
    constexpr uint64_t kLongestPrologue = 64;
    constexpr uint64_t kMostPadding = 16;
    const uint64_t size = std::min(kLongestPrologue, place_->address - place_->function);
    const std::string code =
        bytes_at(open_proc_file(state_.tid, "mem"), module_base_ + place_->function, size);
    int64_t lowest = -16;
    for (const UnwindRule::Saved& saved : rule.saved) lowest = std::min(lowest, saved.rule.number);
    const uint64_t least = registers_.sp() + size_of_locals(code) - 16 - lowest;
    for (uint64_t frame = least; frame <= least + kMostPadding; frame += 8) {
      const uint64_t call = state_.stack_word(frame + 8).value_or(0) - 1;
      if (unwinder_.place_at(space_, call, state_.tid).place->kind != CodePlace::Kind::kUndescribed)
        return frame;
    }
#endif
    return std::nullopt;
  }

  // A stack may lie in a module's own data. Only the copy of it shows the moment of the sample.
  static constexpr uint64_t kLargestStack = uint64_t{1} << 17;

  SampleUnwinder& unwinder_;
  AddressSpace& space_;
  const ThreadState& state_;
  Registers registers_;  // These four are of the current frame.
  const CodePlace* place_ = nullptr;
  uint64_t module_base_ = 0;
  bool is_return_stub_ = false;
};

inline const SampleUnwinder::KnownPlace& SampleUnwinder::place_at(AddressSpace& space, uint64_t address,
                                                                  int32_t tid) {
  static constexpr KnownPlace kInNoModule{0, &place_in_no_module};
  const auto version = static_cast<uint32_t>(space.version());
  KnownPlace& known = known_places_[shm::hash_index(address + (space.version() << 48), kCacheBits)];
  if (known.address == address && known.version == version) [[likely]]
    return known;
  const CodePlace* place = space.place_at(address, tid);
  return place != nullptr ? known = {address, place, place->step, version} : kInNoModule;
}

SampledStack SampleUnwinder::unwind(AddressSpace& space, const ThreadState& state) {
  // Another processor wrote the copy. Each frame's place in it depends on the one before, so without this the
  // cache misses would come one after the other.
  constexpr size_t kUsualDepthBytes = 4096;
  constexpr size_t kCacheLine = 64;
  for (size_t at = 0; at < std::min(state.stack.size(), kUsualDepthBytes); at += kCacheLine)
    __builtin_prefetch(&state.stack[at]);

  const auto walk = [&](bool is_quick) {
    places_.clear();
    return Walk(*this, space, state).run(places_, is_quick);
  };
  Walk::End end =
      state.registers.get(shm::kFramePointerRegister) ? walk(true) : Walk::End::kNeedsAllRegisters;
  if (end == Walk::End::kNeedsAllRegisters) end = walk(false);
  return share(state.is_in_kernel, end != Walk::End::kThreadStart);
}

void SampleUnwinder::forget_stacks() { std::ranges::fill(known_callers_, KnownCallers{}); }

// An entry keeps its places alive, so no others can have their addresses. The 64-bit hash is trusted.
SampledStack SampleUnwinder::share(bool is_in_kernel, bool is_cut) {
  const CodePlace* innermost = places_.empty() ? nullptr : places_[0];
  const auto outer = std::span(places_).subspan(places_.empty() ? 0 : 1);
  uint64_t hash = shm::hash_word((is_in_kernel ? 2 : 0) + (is_cut ? 1 : 0));
  hash = shm::hash_word(innermost != nullptr ? std::bit_cast<uint64_t>(innermost->module) : 0, hash);
  for (const CodePlace* place : outer) hash = shm::hash_word(std::bit_cast<uint64_t>(place), hash);
  KnownCallers& known = known_callers_[shm::hash_index(hash, kCacheBits)];
  if (known.hash == hash && known.callers != nullptr) return {innermost, known.callers};

  std::vector<std::shared_ptr<CodeModule>> modules;
  for (const CodePlace* place : places_) {
    const auto is_its = [&](const std::shared_ptr<CodeModule>& module) {
      return module.get() == place->module;
    };
    if (place->module != nullptr && std::ranges::none_of(modules, is_its))
      modules.push_back(place->module->shared_from_this());
  }
  known = {hash, std::make_shared<SampledCallers>(
                     SampledCallers{{outer.begin(), outer.end()}, std::move(modules), is_in_kernel, is_cut})};
  return {innermost, known.callers};
}

}  // namespace shmtrace::collector
