// Builds an event class for each record id from the catalogue's markers.
#include "collector/drain/record_types.h"

#include "shm/payload.h"

namespace shmtrace::collector {

using shm::MarkerKind;

namespace {

trace::FieldClass class_of(const shm::WrittenField& field) {
  trace::FieldClass made{field.name, field.type, {field.style, field.length}};
  for (const auto& [first, last, text] : field.labels) made.style.labels.push_back({first, last, text});
  return made;
}

// The runtime records the ends of async spans, and flows, as events with a format that says so.
void apply_meaning(trace::EventClass& type) {
  if (type.format == shm::names::kAsyncBeginFormat) {
    type.kind = MarkerKind::kBegin;
    type.role = trace::Role::kAsyncBegin;
  } else if (type.format == shm::names::kAsyncEndFormat) {
    type.kind = MarkerKind::kEnd;
    type.role = trace::Role::kAsyncEnd;
  } else if (type.format == shm::names::kFlowFormat) {
    type.role = trace::Role::kFlow;
  }
  if (type.role != trace::Role::kNone) type.format.clear();
}

}  // namespace

void RecordType::bypass() {
  std::vector<Step> steps;
  for (const trace::FieldClass& field : type->fields) {
    if (field.is_fixed()) return;  // The trace has no length for it, but a plan would write one.
    if (steps.empty() || steps.back().then != shm::FieldType{}) steps.emplace_back();
    const auto unit = static_cast<uint8_t>(shm::unit_size(field.type));
    Step& step = steps.back();
    step = shm::is_scalar(field.type) ? Step{static_cast<uint16_t>(step.scalar_bytes + unit)}
                                      : Step{step.scalar_bytes, field.type, unit};
  }
  if (steps.empty() || steps[0].then == shm::FieldType{}) {
    packed_size = steps.empty() ? 0 : steps[0].scalar_bytes;
  } else {
    plan = std::move(steps);
  }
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

  trace::EventClass type;
  type.name = marker->name;
  type.kind = scope_end ? MarkerKind::kEnd : scope ? MarkerKind::kBegin : marker->shape.kind;
  type.format = marker->format;
  type.level = marker->shape.level;
  for (size_t field = 0; !scope_end && field < marker->written.size(); ++field) {
    type.fields.push_back(class_of(marker->written[field]));
  }
  if (call) {
    type.kind = scope_end ? MarkerKind::kExit : MarkerKind::kEntry;
    type.fields = {{"address", shm::FieldType::kPointer}};
  }
  if (type.kind == MarkerKind::kEvent) apply_meaning(type);
  trace::infer_roles(type);
  if (id >= types_.size()) types_.resize(id + 1);
  types_[id].type = std::make_unique<trace::EventClass>(std::move(type));
  types_[id].entry = marker->entry;
  return &types_[id];
}

RecordType* RecordTypes::find_timed_end(uint32_t id) {
  if (const auto known = timed_ends_.find(id); known != timed_ends_.end()) return &known->second;
  const RecordType* plain = find(id | shm::kScopeEnd);
  if (plain == nullptr || plain->type->kind != MarkerKind::kEnd) return nullptr;
  trace::EventClass type = *plain->type;
  type.role = trace::Role::kTimedEnd;
  type.fields = {{"duration_ns", shm::FieldType::kU64}};
  RecordType& timed = timed_ends_[id];
  timed.type = std::make_unique<trace::EventClass>(std::move(type));
  timed.entry = plain->entry;
  return &timed;
}

const char* decode_fields(const trace::EventClass& type, const char* in, const char* end,
                          shm::FieldValue* values) {
  for (const trace::FieldClass& field : type.fields) {
    in = shm::decode_field(in, end, field.type, *values++);
    if (in == nullptr) break;
  }
  return in;
}

}  // namespace shmtrace::collector
