#include "collector/drain/record_types.h"

#include "shm/payload.h"

namespace shmtrace::collector {

using shm::MarkerKind;

void RecordType::bypass() {
  uint32_t size = 0;
  for (const FieldClass& field : type->fields) {
    if (!shm::is_scalar(field.type)) return;
    size += shm::unit_size(field.type);
  }
  packed_size = size;
}

RecordType* RecordTypes::find(uint32_t id) {
  if (id < types_.size() && types_[id].type != nullptr) return &types_[id];
  const shm::Marker* marker =
      id >= shm::kFirstEventRecord ? catalogue_.marker(shm::marker_of_record(id)) : nullptr;
  if (marker == nullptr) return nullptr;
  const bool call = marker->shape.kind == MarkerKind::kEntry;
  const bool scope = marker->shape.kind == MarkerKind::kScope;
  const bool scope_end = (id & shm::kScopeEnd) != 0;
  if (marker->shape.kind == MarkerKind::kQuery || (scope_end && !scope && !call)) return nullptr;

  EventClass type;
  type.name = marker->name;
  type.kind = scope_end ? MarkerKind::kEnd : scope ? MarkerKind::kBegin : marker->shape.kind;
  type.format = marker->format;
  type.level = marker->shape.level;
  for (size_t field = 0; !scope_end && field < marker->field_names.size(); ++field) {
    type.fields.push_back({marker->field_names[field], marker->shape.types[field]});
  }
  if (call) {
    type.kind = scope_end ? MarkerKind::kExit : MarkerKind::kEntry;
    type.fields = {{"address", shm::FieldType::kPointer}};
  }
  if (id >= types_.size()) types_.resize(id + 1);
  types_[id].type = std::make_unique<EventClass>(std::move(type));
  types_[id].entry = marker->entry;
  return &types_[id];
}

const char* decode_fields(const EventClass& type, const char* in, const char* end, shm::FieldValue* values) {
  for (const FieldClass& field : type.fields) {
    in = shm::decode_field(in, end, field.type, *values++);
    if (in == nullptr) break;
  }
  return in;
}

}  // namespace shmtrace::collector
