// Decodes all of a module's code, to find its functions and which of them are safe to patch.
#pragma once

#include <span>
#include <vector>

#include "collector/patch/instruction.h"
#include "collector/patch/module_image.h"
#include "collector/patch/refusal.h"
#include "trace/symbols/symbol_table.h"

namespace shmtrace::collector {

struct CodeFunction {
  CodeRange range;
  const trace::Symbol* symbol = nullptr;  ///< Null in a stripped module.
  Refusal refusal = Refusal::kNone;
  bool calls_hooks = false;  ///< It was built with -finstrument-functions.
  bool is_called = false;
  bool reads_slot = false;    ///< An instruction of its own reads its return address.
  bool reads_return = false;  ///< It, or a function that it jumps to, may act on that address.
  bool looks_like_part = false;
  /// It takes a label's address and jumps indirectly, so it may jump to any distance from that label.
  bool has_computed_labels = false;
};

class ModuleCode {
 public:
  /// Both arguments must outlive this.
  ModuleCode(const trace::ElfFile& file, std::span<const trace::Symbol> symbols);

  const ModuleImage& image() const { return image_; }
  /// From the unwind tables and the symbols, in rising order.
  const std::vector<CodeFunction>& functions() const { return functions_; }
  /// True if control may get to `address` other than from the instruction before it.
  bool is_entered(uint64_t address) const {
    return image_.code_extent().contains(address) && entered_[address - image_.code_extent().begin];
  }
  std::optional<Instruction> instruction_at(uint64_t address) const {
    return decode_instruction(image_.bytes_at(address), address);
  }
  /// The function whose code holds `address`, or null.
  const CodeFunction* function_at(uint64_t address) const;

 private:
  /// A jump from one function into another.
  struct Edge {
    CodeFunction* from;  ///< Null for code that belongs to no function.
    CodeFunction* to;
    bool is_to_entry;
    bool is_conditional;
    bool keeps_frame;
  };

  CodeFunction* find(uint64_t address) { return const_cast<CodeFunction*>(function_at(address)); }
  void list_functions(std::span<const trace::Symbol> symbols);
  void mark_entered(uint64_t address);
  void mark_pointers();
  void mark_jump_table(uint64_t table, const CodeFunction* function);
  void scan(CodeRange range, CodeFunction* function);
  void follow_call(const Instruction& call, CodeFunction* function);
  void follow_jump(const Instruction& jump, uint64_t target, CodeFunction* function);
  void check_stack_operand(const Instruction& instruction, CodeFunction& function);
  std::string_view import_behind(const Instruction& branch) const;
  void judge_edges();

  ModuleImage image_;
  std::vector<CodeFunction> functions_;
  std::vector<bool> entered_;
  std::vector<Edge> edges_;
};

}  // namespace shmtrace::collector
