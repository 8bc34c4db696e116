// Numbers names and call stacks. Each goes into the file once, with the first packet that uses it.
#pragma once

#include <map>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/printable.h"
#include "ctl/export/event_json.h"
#include "ctl/export/perfetto/field_numbers.h"
#include "ctl/export/recent_values.h"

namespace shmtrace::ctl::perfetto {

class Interning {
 public:
  /// The InternedData for the packet being built. The caller empties it.
  std::string& news() { return news_; }

  uint64_t event_name(std::string_view name) { return text_id(event_names_, interned::kEventName, name); }
  uint64_t event_name(const trace::EventClass& type) {
    return class_names_.get(&type, [&] { return event_name(type.name); });
  }
  uint64_t annotation_name(const trace::FieldClass& field) {
    return field_names_.get(&field, [&] { return annotation_name(field.name); });
  }
  uint64_t annotation_name(std::string_view name) {
    return text_id(annotation_names_, interned::kAnnotationName, name);
  }

  /// A stack as the value of an annotation.
  uint64_t stack_as_text(const trace::Stack& stack) {
    const auto [entry, is_new] = stack_texts_.try_emplace(&stack, stack_texts_.size() + 1);
    if (is_new) add_text(interned::kString, entry->second, stack_text(stack));
    return entry->second;
  }

  /// A stack for a sample.
  uint64_t call_stack(const trace::Stack& stack) {
    const auto [entry, is_new] = call_stacks_.try_emplace(&stack, call_stacks_.size() + 1);
    if (!is_new) return entry->second;
    std::vector<uint64_t> outermost_first;
    for (auto each = stack.rbegin(); each != stack.rend(); ++each)
      outermost_first.push_back(frame_id(**each));
    add(interned::kCallStack, entry->second, [&](Writer& message) {
      for (const uint64_t id : outermost_first) message.add_uint64(call_stack::kFrameIds, id);
    });
    return entry->second;
  }

 private:
  using Names = std::map<std::string, uint64_t, std::less<>>;
  using Writer = protozero::pbf_writer;

  template <class Fill>
  void add(uint32_t table, uint64_t id, Fill fill) {
    Writer tables(news_);
    Writer entry(tables, table);
    entry.add_uint64(interned::kId, id);
    fill(entry);
  }

  void add_text(uint32_t table, uint64_t id, const std::string& text) {
    add(table, id, [&](Writer& entry) { entry.add_string(interned::kText, text); });
  }

  uint64_t text_id(Names& names, uint32_t table, std::string_view name) {
    if (const auto known = names.find(name); known != names.end()) return known->second;
    const uint64_t id = names.size() + 1;
    names.emplace(name, id);
    add_text(table, id, base::printable(name));
    return id;
  }

  // A module's mapping has the number of its path. Perfetto puts a slash before that.
  uint64_t mapping_id(std::string_view module) {
    const size_t known = paths_.size();
    const uint64_t id = text_id(paths_, interned::kPath, module.substr(module.starts_with('/') ? 1 : 0));
    if (id > known)
      add(interned::kMapping, id, [&](Writer& message) { message.add_uint64(mapping::kPathIds, id); });
    return id;
  }

  uint64_t frame_id(const trace::FunctionInfo& function) {
    const auto [entry, is_new] = frames_.try_emplace(&function, frames_.size() + 1);
    if (!is_new) return entry->second;
    const uint64_t name = text_id(function_names_, interned::kFunctionName, function.name);
    const uint64_t module = mapping_id(function.module);
    add(interned::kFrame, entry->second, [&](Writer& message) {
      message.add_uint64(frame::kFunctionNameId, name);
      message.add_uint64(frame::kMappingId, module);
      message.add_uint64(frame::kAddress, function.address);
    });
    return entry->second;
  }

  std::string news_;
  Names event_names_;
  Names annotation_names_;
  Names function_names_;
  Names paths_;
  RecentValues<uint64_t> class_names_;
  RecentValues<uint64_t> field_names_;
  std::unordered_map<const trace::Stack*, uint64_t> stack_texts_;
  std::unordered_map<const trace::Stack*, uint64_t> call_stacks_;
  std::unordered_map<const trace::FunctionInfo*, uint64_t> frames_;
};

}  // namespace shmtrace::ctl::perfetto
