// What an event class or a field means to readers, whatever its name is.
//
// A writer may declare roles. Those that it does not, as in every trace of release 0.1, come from
// infer_roles(). Only names are stored in a trace, so the numbers here may change.
#pragma once

#include <cstdint>
#include <string_view>

namespace shmtrace::trace {

/// Each family is contiguous, for is_note() and the like. kOther... is a member with no meaning of its own.
enum class Role : uint8_t {
  kNone,
  // Ends of spans that do not follow their thread's stack. The first field pairs them.
  kAsyncBegin,  ///< By its id, as is kAsyncEnd.
  kAsyncEnd,
  kTimedEnd,  ///< By its duration: the end of a SHMTRACE_SCOPE in a coroutine or a fiber.
  // An event that links the spans around it with those around others of its name and id.
  kFlow,
  // Notes: what the collector says of a process.
  kProcessStart,
  kProcessExec,
  kProcessEnd,
  kThreadName,
  kStatedumpStart,
  kStatedumpEnd,
  kModule,
  kModuleLoad,
  kModuleUnload,
  kFreesMissed,
  kFiltered,
  kFibers,
  kUnpatched,
  kProfiling,
  kOtherNote,
  // The beginning or the end of a span in which a thread waited for a tool.
  kStall,
  // Switches: the state that a thread has entered.
  kRun,
  kPreempt,
  kSleep,
  kThreadExit,
  // The profiler's samples of a call stack: see trace/model/sample.h.
  kOnCpu,
  kOffCpu,
  // The heap.
  kMalloc,
  kCalloc,
  kAligned,
  kNew,
  kReallocStart,
  kRealloc,
  kFree,
  kSample,
  kSampleFree,
  kSampleKept,
  kOtherHeap,
  // Locks.
  kLockWait,
  kConditionWait,
  kLockAcquire,
  kLockRelease,
  kOtherLock,
};

enum class FieldRole : uint8_t {
  kNone,
  kStack,  ///< Last in its class. In a ring, an array of return addresses; in a trace, the number of a Stack.
  kBlock,  ///< The address of a block on the heap.
  kSize,   ///< Of that block, in bytes.
  kLock,   ///< The address of a lock.
};

/// The role that shmtrace's own event of this name has; kNone for any other name.
Role role_of_event(std::string_view name);

/// A role's name in `metadata`.
std::string_view name_of(Role role);
std::string_view name_of(FieldRole role);
/// kNone for a name that this release does not know.
Role role_named(std::string_view name);
FieldRole field_role_named(std::string_view name);

}  // namespace shmtrace::trace
