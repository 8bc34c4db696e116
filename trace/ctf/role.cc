// The table of roles, and their inference from names.
#include "trace/ctf/role.h"

#include <algorithm>
#include <array>

#include "shm/event_names.h"
#include "trace/ctf/event.h"

namespace shmtrace::trace {
namespace {

struct RoleRow {
  Role role;
  std::string_view name;
  std::string_view event{};  ///< The event that has the role without declaring it.
};

constexpr RoleRow kRoles[] = {
    {Role::kProcessStart, "process_start", shm::names::kProcessStart},
    {Role::kProcessExec, "process_exec", shm::names::kProcessExec},
    {Role::kProcessEnd, "process_end", shm::names::kProcessEnd},
    {Role::kThreadName, "thread_name", shm::names::kThreadName},
    {Role::kStatedumpStart, "statedump_start", shm::names::kStatedumpStart},
    {Role::kStatedumpEnd, "statedump_end", shm::names::kStatedumpEnd},
    {Role::kModule, "module", shm::names::kModule},
    {Role::kModuleLoad, "module_load", shm::names::kModuleLoad},
    {Role::kModuleUnload, "module_unload", shm::names::kModuleUnload},
    {Role::kFreesMissed, "frees_missed", shm::names::kFreesMissed},
    {Role::kFiltered, "filtered", shm::names::kFiltered},
    {Role::kOtherNote, "other_note"},
    {Role::kStall, "stall", shm::names::kStall},
    {Role::kRun, "run", shm::names::kSchedRun},
    {Role::kPreempt, "preempt", shm::names::kSchedPreempt},
    {Role::kSleep, "sleep", shm::names::kSchedSleep},
    {Role::kThreadExit, "thread_exit", shm::names::kSchedExit},
    {Role::kMalloc, "malloc", shm::names::kMalloc},
    {Role::kCalloc, "calloc", shm::names::kCalloc},
    {Role::kAligned, "aligned", shm::names::kAligned},
    {Role::kNew, "new", shm::names::kNew},
    {Role::kReallocStart, "realloc_start", shm::names::kReallocStart},
    {Role::kRealloc, "realloc", shm::names::kRealloc},
    {Role::kFree, "free", shm::names::kFree},
    {Role::kOtherHeap, "other_heap"},
    {Role::kLockWait, "lock_wait", shm::names::kLockWait},
    {Role::kConditionWait, "condition_wait", shm::names::kConditionWait},
    {Role::kLockAcquire, "lock_acquire", shm::names::kLockAcquire},
    {Role::kLockRelease, "lock_release", shm::names::kLockRelease},
    {Role::kOtherLock, "other_lock"},
};

/// By FieldRole.
constexpr std::array<std::string_view, 5> kFieldRoleNames = {"", "stack", "block", "size", "lock"};

template <class Key>
const RoleRow* find_role(Key RoleRow::*column, Key key) {
  const RoleRow* row = std::ranges::find(kRoles, key, column);
  return row != std::end(kRoles) ? row : nullptr;
}

// A program may have markers of its own in these groups, so the shape must fit too.
Role implied_role(const EventClass& type) {
  const RoleRow* row = type.name.empty() ? nullptr : find_role<std::string_view>(&RoleRow::event, type.name);
  const auto named_or = [&](Role other) { return row != nullptr ? row->role : other; };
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
  if (type.role == Role::kNone) type.role = implied_role(type);
  for (FieldClass& field : type.fields) {
    if (field.role == FieldRole::kNone) field.role = implied_role(type, field);
  }
}

std::string_view name_of(Role role) {
  const RoleRow* row = find_role(&RoleRow::role, role);
  return row != nullptr ? row->name : "";
}

std::string_view name_of(FieldRole role) { return kFieldRoleNames[size_t(role)]; }

Role role_named(std::string_view name) {
  const RoleRow* row = find_role(&RoleRow::name, name);
  return row != nullptr ? row->role : Role::kNone;
}

FieldRole field_role_named(std::string_view name) {
  const auto* found = std::ranges::find(kFieldRoleNames, name);
  return found != kFieldRoleNames.end() ? FieldRole(found - kFieldRoleNames.begin()) : FieldRole::kNone;
}

}  // namespace shmtrace::trace
