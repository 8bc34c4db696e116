// A pad is the instructions that a jump displaces, each after the code that enters the library for its taps,
// and then a jump back.
#include "collector/patch/plan_builder.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <tuple>

#include "collector/patch/pad_frames.h"
#include "shm/bytes.h"

namespace shmtrace::collector {
namespace {

using shm::PadEntry;
using namespace std::string_view_literals;

class PadWriter {
 public:
  PadWriter() : code_(shm::kPadEntries * sizeof(uint64_t), '\0') {}

  const std::string& code() const { return code_; }
  const std::vector<uint32_t>& fixups() const { return fixups_; }

  uint32_t begin_pad() {
    code_.resize(shm::round_up(code_.size(), 16), '\xcc');
    frames_.begin_pad(here());
    return here();
  }

  /// What is written next stands for the module's instruction at `address`.
  void stand_for(uint64_t address) {
    address_ = address;
    mark_pushed(0);
  }

  /// Returns the offset of its index.
  uint32_t add_unwind_table() { return frames_.append_to(code_, fixups_); }

  /// For a probe, returns its `place`.
  uint32_t enter_library(const Tap& tap) {
    if (tap.entry == PadEntry::kUsdt) return enter_at_usdt();
    const uint32_t word_size = tap.entry == PadEntry::kProbe ? sizeof(uint64_t) : sizeof(int32_t);
    add_stack_move("\x50", 8);  // push %rax
    code_ += "\x48\x8d\x05";    // lea body(%rip), %rax
    add_word(6 + word_size);
    code_ += "\xff\x25";  // jmp *entry(%rip)
    add_distance_to_entry(tap.entry);
    const uint32_t place = here();
    tap.entry == PadEntry::kProbe ? static_cast<void>(code_.append(word_size, '\0'))
                                  : add_distance_to(tap.address);
    mark_pushed(0);
    return place;
  }

  void move(const Instruction& instruction, std::string_view bytes) {
    using enum Instruction::Kind;
    if (instruction.kind == kPadding) return;
    if (instruction.is_call()) push_return_address(instruction.end());
    if (instruction.kind == kJump || instruction.kind == kCall) return jump_to(instruction.target);
    if (instruction.kind == kBranch) {
      code_ += {'\x0f', static_cast<char>(0x80 | instruction.condition)};
      return add_distance_to(instruction.target);
    }
    const uint32_t start = here();
    code_ += bytes.substr(0, instruction.size);
    if (instruction.kind == kIndirectCall)
      code_[start + instruction.modrm_at] += (4 - 2) << 3;  // From call to jmp.
    if (instruction.displacement_at == 0) return;
    fixups_.push_back(start + instruction.displacement_at);
    shm::put(code_.data() + fixups_.back(), static_cast<uint32_t>(instruction.target - here()));
  }

  void jump_to(uint64_t target) {
    code_ += static_cast<char>(shm::kJumpOpcode);
    add_distance_to(target);
  }

 private:
  uint32_t here() const { return static_cast<uint32_t>(code_.size()); }
  void mark_pushed(uint32_t pushed) { frames_.mark(here(), address_, pushed); }
  void add_stack_move(std::string_view instruction, uint32_t pushed_after) {
    code_ += instruction;
    mark_pushed(pushed_after);
  }
  void add_word(uint64_t word) { code_.append(reinterpret_cast<const char*>(&word), sizeof(uint32_t)); }
  void add_distance_to_entry(PadEntry entry) { add_word(uint8_t(entry) * sizeof(uint64_t) - here() - 4); }
  void add_distance_to(uint64_t target) {
    fixups_.push_back(here());
    add_word(target - here() - 4);
  }

  uint32_t enter_at_usdt() {
    add_stack_move("\x48\x8d\x64\x24\x80", shm::kRedZone);  // lea -128(%rsp), %rsp
    add_stack_move("\x50", shm::kRedZone + 8);              // push %rax
    code_ += "\x48\x8d\x05\x11\0\0\0"sv;                    // lea place(%rip), %rax
    code_ += "\xff\x15";                                    // call *entry(%rip)
    add_distance_to_entry(PadEntry::kUsdt);
    add_stack_move("\x58", shm::kRedZone);              // pop %rax
    add_stack_move("\x48\x8d\xa4\x24\x80\0\0\0"sv, 0);  // lea 128(%rsp), %rsp
    code_ += "\xeb\x08";                                // jmp over the place
    code_.append(sizeof(uint64_t), '\0');
    return here() - sizeof(uint64_t);
  }

  // The callee must return into the module, where an unwinder can follow. A real call makes the room, so that
  // the processor's stack of predicted returns keeps its depth.
  void push_return_address(uint64_t address) {
    add_stack_move("\xe8\x01\0\0\0\xcc"sv, 8);  // call past the int3
    add_stack_move("\x50", 16);                 // push %rax
    code_ += "\x48\x8d\x05";                    // lea address(%rip), %rax
    add_distance_to(address);
    add_stack_move("\x48\x89\x44\x24\x08\x58", 8);  // mov %rax, 8(%rsp); pop %rax
  }

  std::string code_;
  std::vector<uint32_t> fixups_;
  PadFrames frames_;
  uint64_t address_ = 0;
};

bool can_move(const Instruction& instruction) {
  using enum Instruction::Kind;
  return instruction.kind != kImmovable && instruction.kind != kOdd && instruction.kind != kTrap &&
         (instruction.kind != kIndirectCall ||
          instruction.stack_base != Instruction::StackBase::kStackPointer);
}

class PlanBuilder {
 public:
  PlanBuilder(const ModuleCode& code, std::span<Tap> taps, bool may_be_wide)
      : code_(code),
        may_be_wide_(may_be_wide),
        grows_heap_(code.image().entry_point() != 0 &&
                    (code.image().imports("sbrk") || code.image().imports("brk"))) {
    for (Tap& tap : taps) {
      if (tap.refusal == Refusal::kNone) taps_[place_of(tap)].push_back(&tap);
    }
  }

  std::string build() {
    for (auto next = taps_.begin(); next != taps_.end();) next = add_site(next);
    if (sites_.empty()) return {};
    shm::ModulePlan plan{};
    plan.unwind_index = pads_.add_unwind_table();
    plan.begin = code_.image().extent().begin;
    plan.end = code_.image().extent().end;
    plan.site_count = static_cast<uint32_t>(sites_.size());
    plan.fixup_count = static_cast<uint32_t>(pads_.fixups().size());
    plan.pads_size = static_cast<uint32_t>(pads_.code().size());
    plan.probe_count = static_cast<uint32_t>(probes_.size());
    std::string bytes(plan.size(), '\0');
    const auto place = [&](uint64_t offset, const auto& items) {
      std::ranges::copy(std::as_bytes(std::span(items)), reinterpret_cast<std::byte*>(bytes.data()) + offset);
    };
    place(0, std::span(&plan, 1));
    place(sizeof plan, sites_);
    place(plan.fixups_offset(), pads_.fixups());
    place(plan.pads_offset(), pads_.code());
    place(plan.probes_offset(), probes_);
    return bytes;
  }

 private:
  using Taps = std::map<uint64_t, std::vector<Tap*>>;
  using Moved = std::vector<Instruction>;

  // An indirect call must still find a function's endbr64.
  uint64_t place_of(const Tap& tap) const {
    const std::optional<Instruction> first = code_.instruction_at(tap.address);
    return first && first->kind == Instruction::Kind::kEndbr && !code_.is_entered(first->end()) ? first->end()
                                                                                                : tap.address;
  }

  // The instructions from `address` on that cover `size` bytes, and can only run from the first. Empty if
  // there are none such. They may end early if only padding follows.
  Moved straight_run(uint64_t address, uint64_t size) const {
    Moved moved;
    for (uint64_t at = address; at < address + size;) {
      const std::optional<Instruction> next = code_.instruction_at(at);
      if (!next || (!moved.empty() && moved.back().is_call())) return {};
      for (uint64_t byte = std::max(at, address + 1); byte < std::min(next->end(), address + size); ++byte) {
        if (code_.is_entered(byte)) return {};
      }
      if (moved.empty() || moved.back().falls_through()) {
        if (!can_move(*next)) return {};
        moved.push_back(*next);
      } else if (const bool is_padding =
                     next->kind == Instruction::Kind::kPadding || code_.image().bytes_at(at)[0] == '\xcc';
                 !is_padding || code_.function_at(at) != nullptr) {
        return {};
      }
      at = next->end();
    }
    return moved;
  }

  // A part of a function may hold a switch's cases, which are not known.
  bool may_be_wide(uint64_t address) const {
    const CodeFunction* function = code_.function_at(address);
    return may_be_wide_ && function != nullptr && !function->has_computed_labels &&
           (function->refusal == Refusal::kNone || function->refusal == Refusal::kReadsReturn ||
            function->refusal == Refusal::kLoopsToEntry);
  }

  // A jump that is there already would land on its own target. An executable's heap lies above it, and sbrk
  // fails where a page is in the way.
  bool can_land(uint64_t address, std::string_view bytes) const {
    const auto landing = static_cast<int64_t>(address) + shm::get<int32_t>(bytes.data() + 1);
    return static_cast<uint8_t>(bytes[0]) != shm::kJumpOpcode &&
           !(grows_heap_ && landing > static_cast<int64_t>(address));
  }

  static Taps::iterator refuse(Taps::iterator place, Refusal refusal) {
    for (Tap* tap : place->second) tap->refusal = refusal;
    return ++place;
  }

  // Makes one site for the taps at `first`, and for those that its jump covers. Returns the next place.
  Taps::iterator add_site(Taps::iterator first) {
    const uint64_t address = first->first;
    const std::string_view bytes = code_.image().bytes_at(address);
    if (!code_.image().is_mapped(address, shm::kJumpSize, PF_R | PF_X))
      return refuse(first, Refusal::kNotWritable);
    if (bytes.size() < shm::kJumpSize) return refuse(first, Refusal::kImmovable);
    const uint64_t last_covered = std::prev(taps_.lower_bound(address + shm::kJumpSize))->first;
    Moved moved = may_be_wide(address) ? straight_run(address, shm::kJumpSize) : Moved();
    const bool is_wide = !moved.empty();
    if (!is_wide) moved = straight_run(address, last_covered - address + 1);
    if (moved.empty())
      return refuse(first, last_covered != address ? Refusal::kCrowded : Refusal::kImmovable);
    if (!is_wide && !can_land(address, bytes)) return refuse(first, Refusal::kNoLanding);

    shm::PatchSite site{};
    site.address = address;
    site.is_wide = is_wide ? 1 : 0;
    site.size = static_cast<uint8_t>(std::max<uint64_t>(moved.back().end() - address, shm::kJumpSize));
    memcpy(site.bytes, bytes.data(), site.size);
    site.pad = pads_.begin_pad();
    auto next = first;
    for (const Instruction& instruction : moved) {
      pads_.stand_for(instruction.address);
      while (next != taps_.end() && next->first < instruction.address) next = refuse(next, Refusal::kCrowded);
      if (next != taps_.end() && next->first == instruction.address) add_taps((next++)->second, site);
      pads_.move(instruction, bytes.substr(instruction.address - address));
    }
    if (moved.back().falls_through() && !moved.back().is_call()) {
      pads_.stand_for(moved.back().end());
      pads_.jump_to(moved.back().end());
    }
    sites_.push_back(site);
    while (next != taps_.end() && next->first < address + site.size) next = refuse(next, Refusal::kCrowded);
    return next;
  }

  // The helpers come first. A probe's span goes around the call, and both around a USDT site.
  void add_taps(std::vector<Tap*>& taps, shm::PatchSite& site) {
    const auto rank = [](const Tap* tap) {
      return std::tuple(!tap->is_helper(), tap->entry != PadEntry::kProbe, tap->entry == PadEntry::kUsdt);
    };
    std::stable_sort(taps.begin(), taps.end(), [&](const Tap* a, const Tap* b) { return rank(a) < rank(b); });
    for (Tap* tap : taps) {
      if (tap->semaphore != 0 && site.semaphore != 0 && tap->semaphore != site.semaphore) {
        tap->refusal = Refusal::kCrowded;
        continue;
      }
      site.semaphore |= tap->semaphore;
      site.catches_exit |= tap->entry != PadEntry::kUsdt ? 1 : 0;
      tap->site = static_cast<uint32_t>(sites_.size());
      const uint32_t place = pads_.enter_library(*tap);
      if (tap->probe != nullptr) probes_.emplace_back(*tap->probe).place = place;
    }
  }

  const ModuleCode& code_;
  bool may_be_wide_;
  bool grows_heap_;
  Taps taps_;
  PadWriter pads_;
  std::vector<shm::PatchSite> sites_;
  std::vector<shm::ProbePlan> probes_;
};

}  // namespace

std::string build_plan(const ModuleCode& code, std::span<Tap> taps, bool may_be_wide) {
  return PlanBuilder(code, taps, may_be_wide).build();
}

}  // namespace shmtrace::collector
