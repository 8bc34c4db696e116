#include "collector/trace/class_table.h"

#include <stdexcept>

#include "collector/trace/format.h"
#include "collector/trace/tsdl.h"

namespace shmtrace::collector {

uint32_t ClassTable::declare(const EventClass& type, Variant variant) {
  if (!is_well_formed(type)) {
    throw std::runtime_error("cannot record marker '" + type.name +
                             "': it has too many fields, or an unknown kind or field type");
  }
  auto& [stored, ids] = *ids_.try_emplace(type).first;
  std::optional<uint32_t>& id = ids[variant];
  if (id) return *id;
  if (entries_.size() == kMaxClasses) {
    throw std::runtime_error("cannot record marker '" + type.name + "': a trace holds at most " +
                             std::to_string(kMaxClasses) + " event classes; enable fewer markers");
  }
  Entry entry{.type = &stored, .variant = variant};
  for (const FieldClass& field : type.fields) {
    entry.has_fixed_size = entry.has_fixed_size && shm::is_scalar(field.type);
    entry.size += uint32_t(shm::unit_size(field.type));
  }
  const auto new_id = uint32_t(entries_.size());
  id = new_id;
  entries_.push_back(entry);
  text_ += tsdl_class({new_id, variant, type});
  return new_id;
}

}  // namespace shmtrace::collector
