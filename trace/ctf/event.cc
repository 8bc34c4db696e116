// Infers the roles of classes and fields whose writer declared none.
#include "trace/ctf/event.h"

namespace shmtrace::trace {
namespace {

// A program may have markers of its own in these groups, so the shape must fit too.
Role implied_role(const EventClass& type) {
  const Role named = role_of_event(type.name);
  const auto named_or = [&](Role other) { return named != Role::kNone ? named : other; };
  const bool is_event = type.kind == shm::MarkerKind::kEvent;
  if (type.name == shm::names::kStall) return is_event ? Role::kOtherNote : Role::kStall;
  if (type.name.starts_with(shm::names::kNoteGroup))
    return is_event ? named_or(Role::kOtherNote) : Role::kNone;
  if (type.name.starts_with(shm::names::kLockGroup)) return named_or(Role::kOtherLock);
  if (type.name.starts_with(shm::names::kMallocGroup)) return named_or(Role::kOtherHeap);
  return is_event && type.fields.empty() ? named_or(Role::kNone) : Role::kNone;  // A switch, if anything.
}

FieldRole implied_role(const EventClass& type, const FieldClass& field) {
  if (is_of_heap(type) && field.name == "ptr") return FieldRole::kBlock;
  if (is_of_heap(type) && field.name == "size") return FieldRole::kSize;
  if (is_of_lock(type) && field.name == "lock") return FieldRole::kLock;
  const bool ends_in_stack = &field == &type.fields.back() && field.name == "stack";
  return ends_in_stack && (is_of_heap(type) || is_of_lock(type)) ? FieldRole::kStack : FieldRole::kNone;
}

}  // namespace

void infer_roles(EventClass& type) {
  // Readers rely on the shape of these, and a trace may be damaged.
  if (type.role >= Role::kAsyncBegin && type.role <= Role::kFlow) {
    using enum shm::MarkerKind;
    const shm::MarkerKind kind = type.role == Role::kAsyncBegin ? kBegin
                                 : type.role == Role::kFlow     ? kEvent
                                                                : kEnd;
    if (type.kind != kind || type.fields.empty() || !shm::is_scalar(type.fields[0].type))
      type.role = Role::kNone;
  }
  if (is_stack_sample(type) && (type.kind != shm::MarkerKind::kEvent || !has_stack(type) ||
                                type.fields[0].type != shm::FieldType::kU64))
    type.role = Role::kNone;
  if (type.role == Role::kNone) type.role = implied_role(type);
  for (FieldClass& field : type.fields) {
    if (field.role == FieldRole::kNone) field.role = implied_role(type, field);
  }
}

}  // namespace shmtrace::trace
