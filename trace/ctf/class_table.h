// Gives event classes their ids in a trace, and keeps the text that declares them.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "trace/ctf/event.h"
#include "trace/ctf/payload.h"

namespace shmtrace::trace {

/// Given the ids of a class's variants so far. Past a limit, further sets of empty strings get no class of
/// their own.
inline Variant limit_variant(Variant variant, const std::map<Variant, uint32_t>& known) {
  constexpr size_t kMaxVariants = 256;
  return known.size() < kMaxVariants || known.contains(variant) ? variant : variant & kLayoutBits;
}

class ClassTable {
 public:
  /// Throws if the class is not well formed, or is one too many.
  uint32_t declare(EventClass type);

  /// Functions have numbers of their own.
  uint32_t declare(const FunctionInfo& function);
  /// So do stacks. Their frames are functions' numbers.
  uint32_t declare_stack(std::span<const uint32_t> frames);
  size_t stack_count() const { return stack_ids_.size(); }
  /// For a new chunk: functions and stacks are numbered from 0 again. Classes keep their ids.
  void forget_functions_and_stacks();

  /// The id of a variant of the class `id`.
  uint32_t variant_of(uint32_t id, Variant variant) {
    return variant == 0 ? id : declare_variant(id, variant);
  }

  /// The id of a class or variant that is like `id`, but restated.
  uint32_t restated_class(uint32_t id);

  size_t size() const { return entries_.size(); }
  const EventClass& type(uint32_t id) const { return *entries_[id].type; }
  const FunctionInfo& function(uint32_t number) const { return *functions_.at(number); }
  std::vector<FunctionInfo> frames(uint32_t stack) const;

  /// The bytes at the start of a payload that come before its fields.
  size_t context_size(uint32_t id) const { return trace::context_size(entries_[id].variant); }
  /// The end of the payload at `in`, which we wrote.
  const char* payload_end(uint32_t id, const char* in, const char* end) const {
    const Entry& entry = entries_[id];
    if (entry.has_fixed_size) return in + entry.size;
    if (entry.runs.empty()) return skip_payload(in + context_size(id), end, *entry.type, entry.variant);
    in += entry.runs.front();
    for (const uint32_t run : std::span(entry.runs).subspan(1)) in += std::strlen(in) + 1 + run;
    return in;
  }

  /// The part of `metadata` after the preamble. It only grows within a chunk.
  const std::string& text() const { return text_; }

 private:
  struct Entry {
    const EventClass* type = nullptr;
    Variant variant = 0;
    bool has_fixed_size = true;
    uint32_t size = 0;
    /// If all that varies is plain strings: the bytes before each of them, and after the last.
    std::vector<uint32_t> runs{};
    std::map<Variant, uint32_t> variants{};
  };

  uint32_t declare_variant(uint32_t id, Variant variant);
  uint32_t add(const EventClass& type, Variant variant);

  std::map<EventClass, uint32_t> ids_;
  std::map<FunctionInfo, uint32_t> function_ids_;
  std::vector<const FunctionInfo*> functions_;  // These two are the maps' keys, by number.
  std::vector<const std::string*> stacks_;
  std::vector<Entry> entries_;
  std::unordered_map<std::string, uint32_t> stack_ids_;
  std::string text_;
  std::string class_text_;  // The classes in `text_`, which each chunk starts with.
};

}  // namespace shmtrace::trace
