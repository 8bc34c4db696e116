// The table of roles and their names.
#include "trace/ctf/role.h"

#include <algorithm>
#include <array>

#include "shm/event_names.h"

namespace shmtrace::trace {
namespace {

struct RoleRow {
  Role role;
  std::string_view name;
  std::string_view event{};  ///< The event that has the role without declaring it.
};

constexpr RoleRow kRoles[] = {
    {Role::kAsyncBegin, "async_begin"},
    {Role::kAsyncEnd, "async_end"},
    {Role::kTimedEnd, "timed_end"},
    {Role::kFlow, "flow"},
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
    {Role::kFibers, "fibers", shm::names::kFibers},
    {Role::kUnpatched, "unpatched", shm::names::kUnpatched},
    {Role::kProfiling, "profiling", shm::names::kProfiling},
    {Role::kOtherNote, "other_note"},
    {Role::kStall, "stall", shm::names::kStall},
    {Role::kRun, "run", shm::names::kSchedRun},
    {Role::kPreempt, "preempt", shm::names::kSchedPreempt},
    {Role::kSleep, "sleep", shm::names::kSchedSleep},
    {Role::kThreadExit, "thread_exit", shm::names::kSchedExit},
    {Role::kOnCpu, "on_cpu"},
    {Role::kOffCpu, "off_cpu"},
    {Role::kMalloc, "malloc", shm::names::kMalloc},
    {Role::kCalloc, "calloc", shm::names::kCalloc},
    {Role::kAligned, "aligned", shm::names::kAligned},
    {Role::kNew, "new", shm::names::kNew},
    {Role::kReallocStart, "realloc_start", shm::names::kReallocStart},
    {Role::kRealloc, "realloc", shm::names::kRealloc},
    {Role::kFree, "free", shm::names::kFree},
    {Role::kSample, "sample", shm::names::kSample},
    {Role::kSampleFree, "sample_free", shm::names::kSampleFree},
    {Role::kSampleKept, "sample_kept", shm::names::kSampleKept},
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

}  // namespace

Role role_of_event(std::string_view name) {
  const RoleRow* row = name.empty() ? nullptr : find_role(&RoleRow::event, name);
  return row != nullptr ? row->role : Role::kNone;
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
