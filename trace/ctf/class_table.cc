// Finds or assigns the id of an event class.
#include "trace/ctf/class_table.h"

#include <stdexcept>

#include <fmt/core.h>
#include "trace/ctf/format.h"
#include "trace/ctf/tsdl.h"

namespace shmtrace::trace {
namespace {

// Empty if the class has bytes or an array.
std::vector<uint32_t> runs_around_strings(const EventClass& type, size_t context_size) {
  std::vector<uint32_t> runs{uint32_t(context_size)};
  for (const FieldClass& field : type.fields) {
    if (field.type == shm::FieldType::kString) {
      runs.push_back(0);
    } else if (shm::is_scalar(field.type)) {
      runs.back() += uint32_t(shm::unit_size(field.type));
    } else {
      return {};
    }
  }
  return runs;
}

}  // namespace

uint32_t ClassTable::declare(EventClass type) {
  infer_roles(type);  // As in the classes that a resumed trace has already.
  if (const auto known = ids_.find(type); known != ids_.end()) return known->second;
  if (!is_well_formed(type)) {
    throw std::runtime_error("cannot record marker '" + type.name +
                             "': it has too many fields, or an unknown kind or field type");
  }
  const uint32_t id = add(type, 0);
  entries_[id].type = &ids_.emplace(std::move(type), id).first->first;
  return id;
}

uint32_t ClassTable::declare(const FunctionInfo& function) {
  const auto [entry, is_new] = function_ids_.try_emplace(function, uint32_t(function_ids_.size()));
  if (!is_new) return entry->second;
  text_ += function_comment(entry->second, function);
  functions_.resize(function_ids_.size());
  functions_.back() = &entry->first;
  return entry->second;
}

uint32_t ClassTable::declare_stack(std::span<const uint32_t> frames) {
  const std::string_view bytes(reinterpret_cast<const char*>(frames.data()), frames.size_bytes());
  const auto [entry, is_new] = stack_ids_.try_emplace(std::string(bytes), uint32_t(stack_ids_.size()));
  if (!is_new) return entry->second;
  text_ += stack_comment(entry->second, frames);
  stacks_.resize(stack_ids_.size());
  stacks_.back() = &entry->first;
  return entry->second;
}

void ClassTable::forget_functions_and_stacks() {
  function_ids_.clear();
  stack_ids_.clear();
  text_ = class_text_;
}

uint32_t ClassTable::declare_variant(uint32_t id, Variant variant) {
  const auto& variants = entries_[id].variants;
  variant = limit_variant(variant, variants);
  if (variant == 0) return id;
  if (const auto known = variants.find(variant); known != variants.end()) return known->second;
  const uint32_t variant_id = add(type(id), variant);
  entries_[id].variants.emplace(variant, variant_id);
  return variant_id;
}

std::vector<FunctionInfo> ClassTable::frames(uint32_t stack) const {
  const std::string& bytes = *stacks_.at(stack);
  std::vector<FunctionInfo> found;
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint32_t))
    found.push_back(function(get<uint32_t>(&bytes[at])));
  return found;
}

uint32_t ClassTable::restated_class(uint32_t id) {
  EventClass restated = type(id);
  restated.restated = true;
  const Variant variant = entries_[id].variant;
  return variant_of(declare(std::move(restated)), variant);
}

uint32_t ClassTable::add(const EventClass& type, Variant variant) {
  if (entries_.size() == kMaxClasses) {
    throw std::runtime_error(
        fmt::format("cannot record marker '{}': a trace holds at most {} event classes; enable fewer markers",
                    type.name, kMaxClasses));
  }
  Entry entry{.type = &type, .variant = variant, .size = uint32_t(trace::context_size(variant))};
  for (const FieldClass& field : type.fields) {
    entry.has_fixed_size = entry.has_fixed_size && shm::is_scalar(field.type);
    entry.size += uint32_t(shm::unit_size(field.type));
  }
  if ((variant & (kHasTails | kHasCuts | kHasNulls)) == 0)
    entry.runs = runs_around_strings(type, trace::context_size(variant));
  const auto id = uint32_t(entries_.size());
  entries_.push_back(std::move(entry));
  const std::string declaration = tsdl_class({id, variant, type});
  text_ += declaration;
  class_text_ += declaration;
  return id;
}

}  // namespace shmtrace::trace
