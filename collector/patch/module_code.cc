// A patched function has a stub's address in the place of its return address, and a jump in the place of its
// first instructions. So it must be entered by a call or a tail call, it must not look at that address, and
// nothing may jump between those instructions. Whatever cannot be shown to be so is refused.
#include "collector/patch/module_code.h"

#include <elf.h>

#include <algorithm>
#include <utility>

#include "shm/bytes.h"

namespace shmtrace::collector {
namespace {

using Kind = Instruction::Kind;

void refuse(CodeFunction* function, Refusal refusal) {
  if (function == nullptr) return;
  if (function->refusal == Refusal::kNone || refusal == Refusal::kPart) function->refusal = refusal;
  function->reads_return |= refusal == Refusal::kReadsReturn;
}

// Of the functions that other modules may import, those that act on their caller's address.
bool uses_return_address(std::string_view name) {
  for (const std::string_view known : {"dlopen", "dlmopen", "dlsym", "dlvsym", "dl_iterate_phdr", "setjmp",
                                       "_setjmp", "__sigsetjmp", "getcontext", "vfork", "clone"}) {
    if (name == known) return true;
  }
  return false;
}

Refusal refusal_by_name(std::string_view name) {
  if (name.find(".cold") != std::string_view::npos) return Refusal::kPart;
  if (name.starts_with("_Unwind_") || name.starts_with("uw_") || name.starts_with("__unw_") ||
      name.starts_with("_ZN9libunwind")) {
    return Refusal::kUnwinder;
  }
  return uses_return_address(name) ? Refusal::kReadsReturn : Refusal::kNone;
}

}  // namespace

ModuleCode::ModuleCode(const trace::ElfFile& file, std::span<const trace::Symbol> symbols)
    : image_(file), entered_(image_.code_extent().end - image_.code_extent().begin) {
  list_functions(symbols);
  mark_pointers();
  auto next = functions_.begin();
  for (const ModuleImage::Section& section : image_.sections()) {
    if (!section.is_code || section.is_plt) continue;
    uint64_t scanned = section.range.begin;
    for (; next != functions_.end() && next->range.begin < section.range.end; ++next) {
      scan({scanned, next->range.begin}, nullptr);
      scan(next->range, &*next);
      scanned = next->range.end;
    }
    scan({scanned, section.range.end}, nullptr);
  }
  judge_edges();
}

void ModuleCode::list_functions(std::span<const trace::Symbol> symbols) {
  const auto holds_functions = [&](CodeRange range) {
    const ModuleImage::Section* section = image_.section_at(range.begin);
    return section != nullptr && section->is_code && !section->is_plt && range.end > range.begin &&
           range.end <= section->range.end;
  };
  for (const CodeRange range : image_.described_ranges()) {
    if (!holds_functions(range)) continue;
    CodeFunction& function = functions_.emplace_back(CodeFunction{range});
    const ReturnPlace& place = image_.return_place(range.begin);
    if (place.base == ReturnPlace::Base::kNoCaller || range.begin == image_.entry_point()) {
      function.refusal = Refusal::kStart;
    } else if (!place.is_on_top()) {
      function.refusal = Refusal::kPart;
    } else if (!image_.is_mapped(range.begin, range.end - range.begin, PF_R | PF_X)) {
      function.refusal = Refusal::kNotWritable;
    }
    mark_entered(range.begin);
  }

  std::vector<CodeFunction> undescribed;
  for (const trace::Symbol& symbol : symbols) {
    const CodeRange range{symbol.address, symbol.address + symbol.size};
    if (symbol.is_import || !holds_functions(range)) continue;
    mark_entered(symbol.address);
    if (CodeFunction* function = find(symbol.address); function == nullptr) {
      undescribed.push_back({range, &symbol, Refusal::kNoUnwindTable});
    } else if (function->range.begin == symbol.address) {
      function->symbol = &symbol;
      refuse(function, refusal_by_name(symbol.name));
    }
  }
  functions_.insert(functions_.end(), undescribed.begin(), undescribed.end());
  std::ranges::sort(functions_, {}, [](const CodeFunction& function) { return function.range.begin; });
  for (size_t at = 1; at < functions_.size(); ++at)
    functions_[at - 1].range.end = std::min(functions_[at - 1].range.end, functions_[at].range.begin);
}

const CodeFunction* ModuleCode::function_at(uint64_t address) const {
  const auto after = std::ranges::upper_bound(
      functions_, address, {}, [](const CodeFunction& function) { return function.range.begin; });
  return after != functions_.begin() && after[-1].range.contains(address) ? &after[-1] : nullptr;
}

void ModuleCode::mark_entered(uint64_t address) {
  if (image_.code_extent().contains(address)) entered_[address - image_.code_extent().begin] = true;
}

// Any word of data may be a label's address. That includes the addends of relocations.
void ModuleCode::mark_pointers() {
  for (const ModuleImage::Section& section : image_.sections()) {
    if (section.is_code) continue;
    for (size_t at = -section.range.begin % 8; at + 8 <= section.bytes.size(); at += 8)
      mark_entered(shm::get<uint64_t>(section.bytes.data() + at));
  }
}

// A switch's table holds distances from itself. Its length is unknown, so this may mark too much.
void ModuleCode::mark_jump_table(uint64_t table, const CodeFunction* function) {
  constexpr size_t kMostCases = 8192;
  const std::string_view bytes = image_.bytes_at(table).substr(0, kMostCases * sizeof(int32_t));
  const CodeRange code = image_.code_extent();
  const CodeRange own = function != nullptr && function->refusal != Refusal::kPart ? function->range : code;
  for (size_t at = 0; at + sizeof(int32_t) <= bytes.size(); at += sizeof(int32_t)) {
    const uint64_t target = table + shm::get<int32_t>(bytes.data() + at);
    if (!code.contains(target)) break;
    if (own.contains(target)) mark_entered(target);
  }
}

void ModuleCode::scan(CodeRange range, CodeFunction* function) {
  if (range.end <= range.begin) return;
  const std::string_view code = image_.bytes_at(range.begin).substr(0, range.end - range.begin);
  std::vector<uint64_t> tables;
  bool jumps_indirectly = false;
  bool takes_label = false;
  const auto is_label = [&](uint64_t address) { return address != range.begin && range.contains(address); };
  Instruction last{.kind = Kind::kTrap};
  for (size_t at = 0; at < code.size();) {
    const std::optional<Instruction> found = decode_instruction(code.substr(at), range.begin + at);
    at += found ? found->size : 1;
    if (!found) {
      refuse(function, Refusal::kUndecodable);
      continue;
    }
    const Instruction& instruction = *found;
    if (instruction.kind != Kind::kPadding) last = instruction;
    if (instruction.is_call()) {
      follow_call(instruction, function);
    } else if (instruction.kind == Kind::kIndirectJump) {
      jumps_indirectly = true;
      if (uses_return_address(import_behind(instruction))) refuse(function, Refusal::kReadsReturn);
    } else if (instruction.kind == Kind::kOdd) {
      refuse(function, Refusal::kOddCalls);
    } else if (instruction.target != 0 && instruction.displacement_at == 0) {
      follow_jump(instruction, instruction.target, function);
    } else if (instruction.target != 0 && instruction.is_lea) {
      mark_entered(instruction.target);
      tables.push_back(instruction.target);
      takes_label |= is_label(instruction.target);
    }
    if (!image_.is_position_independent()) {
      mark_entered(instruction.immediate);
      takes_label |= is_label(instruction.immediate);
    }
    if (function != nullptr && instruction.stack_base != Instruction::StackBase::kNone)
      check_stack_operand(instruction, *function);
  }
  // The hooks of -finstrument-functions are passed the return address, and only compare it.
  if (function != nullptr && function->reads_slot && !function->calls_hooks)
    refuse(function, Refusal::kReadsReturn);
  if (function != nullptr) function->has_computed_labels = jumps_indirectly && takes_label;
  // The jump may be in a cold part, far from where the table's address is taken.
  if (jumps_indirectly || (function != nullptr && function->refusal != Refusal::kPart)) {
    for (const uint64_t table : tables) mark_jump_table(table, function);
  }
  // Hand-written code may run on into the next function.
  if (last.falls_through() && !last.is_call()) {
    std::optional<Instruction> next = instruction_at(range.end);
    while (next && next->kind == Kind::kPadding && !is_entered(next->address))
      next = instruction_at(next->end());
    if (next) follow_jump(last, next->address, function);
  }
}

// The name of the library function that a call or a jump leads to, directly or through the PLT.
std::string_view ModuleCode::import_behind(const Instruction& branch) const {
  if (branch.displacement_at != 0) return image_.import_at(branch.target);
  const ModuleImage::Section* section = image_.section_at(branch.target);
  if (section == nullptr || !section->is_plt) return {};
  std::optional<Instruction> first = instruction_at(branch.target);
  if (first && first->kind == Kind::kEndbr) first = instruction_at(first->end());
  return first && first->kind == Kind::kIndirectJump ? image_.import_at(first->target) : std::string_view();
}

void ModuleCode::follow_call(const Instruction& call, CodeFunction* function) {
  CodeFunction* callee = call.kind == Kind::kCall ? find(call.target) : nullptr;
  if (call.kind == Kind::kCall) mark_entered(call.target);
  if (callee == nullptr) {
    const std::string_view name = import_behind(call);
    if (function != nullptr && name == "__cyg_profile_func_enter") function->calls_hooks = true;
    // The hooks of -pg read the return address of the function that calls them.
    if (name == "mcount" || name == "_mcount" || name == "__fentry__")
      refuse(function, Refusal::kReadsReturn);
  } else if (call.target == callee->range.begin) {
    callee->is_called = true;
  } else if (callee == function) {
    refuse(function, Refusal::kOddCalls);
  }
}

void ModuleCode::follow_jump(const Instruction& jump, uint64_t target, CodeFunction* function) {
  mark_entered(target);
  if (function != nullptr && function->range.contains(target)) {
    if (target == function->range.begin) refuse(function, Refusal::kLoopsToEntry);
  } else if (CodeFunction* to = find(target)) {
    const bool is_to_entry = target == to->range.begin;
    const bool is_described = function != nullptr && function->refusal != Refusal::kNoUnwindTable;
    const bool keeps_frame = is_to_entry && is_described && jump.target == target &&
                             !image_.return_place(jump.address).is_on_top();
    edges_.push_back({function, to, is_to_entry, jump.kind != Kind::kJump, keeps_frame});
  } else if (uses_return_address(import_behind(jump))) {
    refuse(function, Refusal::kReadsReturn);
  }
}

void ModuleCode::check_stack_operand(const Instruction& instruction, CodeFunction& function) {
  const bool is_from_rsp = instruction.stack_base == Instruction::StackBase::kStackPointer;
  // The hooks overwrite the red zone, where a part of a function may find what the rest left there.
  if (is_from_rsp && instruction.stack_offset < 0) function.looks_like_part = true;
  if (!instruction.copies_operand || instruction.is_indexed || instruction.stack_offset < 0 ||
      instruction.stack_offset % 8 != 0)
    return;
  const ReturnPlace& place = image_.return_place(instruction.address);
  if (place.base == (is_from_rsp ? ReturnPlace::Base::kStackPointer : ReturnPlace::Base::kFramePointer) &&
      place.offset == instruction.stack_offset) {
    function.reads_slot = true;
  }
}

// The cold part of a function that has no frame begins just as a function does. With no symbol to tell them
// apart, code that is never called is taken for such a part if it behaves like one.
void ModuleCode::judge_edges() {
  const auto is_part = [](const CodeFunction* function) {
    return function != nullptr && function->refusal == Refusal::kPart;
  };
  for (const Edge& edge : edges_) {
    if (is_part(edge.from) || is_part(edge.to)) continue;
    if (edge.is_conditional || !edge.is_to_entry) edge.to->looks_like_part = true;
    if (!edge.is_to_entry && edge.from != nullptr) edge.from->looks_like_part = true;
  }
  for (CodeFunction& function : functions_) {
    if (function.looks_like_part && function.symbol == nullptr && !function.is_called)
      refuse(&function, Refusal::kMaybePart);
  }
  for (const Edge& edge : edges_) {
    if (edge.keeps_frame) refuse(edge.to, Refusal::kMaybePart);
  }
  // A function that is jumped to sees the return address of the one that jumped.
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (const Edge& edge : edges_) {
      if (edge.from == nullptr || !edge.to->reads_return || edge.from->reads_return) continue;
      refuse(edge.from, Refusal::kReadsReturn);
      has_changed = true;
    }
  }
  edges_ = {};
}

}  // namespace shmtrace::collector
