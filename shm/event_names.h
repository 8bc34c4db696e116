// The names of the events that shmtrace itself records. They are part of the trace format.
//
// Readers go by a class's role (trace/ctf/role.h), not by these. The preloads spell their markers' names out,
// because a marker macro takes only a literal.
#pragma once

namespace shmtrace::shm::names {

// The collector's notes about a process.
inline constexpr char kNoteGroup[] = "shmtrace:";
inline constexpr char kProcessStart[] = "shmtrace:process_start";
inline constexpr char kProcessExec[] = "shmtrace:process_exec";
inline constexpr char kProcessEnd[] = "shmtrace:process_end";
inline constexpr char kThreadName[] = "shmtrace:thread_name";
inline constexpr char kStatedumpStart[] = "shmtrace:statedump_start";
inline constexpr char kStatedumpEnd[] = "shmtrace:statedump_end";
inline constexpr char kModule[] = "shmtrace:module";
inline constexpr char kModuleLoad[] = "shmtrace:module_load";
inline constexpr char kModuleUnload[] = "shmtrace:module_unload";
inline constexpr char kFreesMissed[] = "shmtrace:frees_missed";
inline constexpr char kFiltered[] = "shmtrace:filtered";
inline constexpr char kFibers[] = "shmtrace:fibers";
inline constexpr char kUnpatched[] = "shmtrace:unpatched";
inline constexpr char kProfiling[] = "shmtrace:profiling";
inline constexpr char kStateOverflow[] = "shmtrace:state_overflow";
/// A span, on a thread that waited for a tool.
inline constexpr char kStall[] = "shmtrace:stall";
/// What a gap is called where it is shown among events.
inline constexpr char kLost[] = "shmtrace:lost";

// The formats by which a marker of the kind kEvent says that it is more. Its first field is then `id`.
inline constexpr char kAsyncBeginFormat[] = "shmtrace:async_begin";
inline constexpr char kAsyncEndFormat[] = "shmtrace:async_end";
inline constexpr char kFlowFormat[] = "shmtrace:flow";

// The kernel's context switches.
inline constexpr char kSchedRun[] = "sched:run";
inline constexpr char kSchedPreempt[] = "sched:preempt";
inline constexpr char kSchedSleep[] = "sched:sleep";
inline constexpr char kSchedExit[] = "sched:exit";

// The sampling profiler.
inline constexpr char kCpuSample[] = "profile:cpu";
inline constexpr char kSleepSample[] = "profile:sleep";
// Frames of a sample that are not functions.
inline constexpr char kKernelFrame[] = "[kernel]";  ///< Innermost: the thread was running in the kernel.
inline constexpr char kCutFrame[] = "[cut]";        ///< Outermost: the thread's start was not reached.
// The values of kProfiling's field `off_cpu`, which is empty if sleeps were not recorded.
inline constexpr char kSleepsBySwitches[] = "switches";
inline constexpr char kSleepsBySampling[] = "sleepers";

// The compiler's hooks, whose one marker is shm::kFunctionMarker.
inline constexpr char kFunctionGroup[] = "function:";
inline constexpr char kFunctionGlob[] = "function:*";

// The preload for allocations.
inline constexpr char kMallocGroup[] = "malloc:";
inline constexpr char kMallocGlob[] = "malloc:*";
inline constexpr char kMalloc[] = "malloc:malloc";
inline constexpr char kCalloc[] = "malloc:calloc";
inline constexpr char kAligned[] = "malloc:aligned";
inline constexpr char kNew[] = "malloc:new";
inline constexpr char kReallocStart[] = "malloc:realloc_start";
inline constexpr char kRealloc[] = "malloc:realloc";
inline constexpr char kFree[] = "malloc:free";
inline constexpr char kSampleGlob[] = "malloc:sample*";
inline constexpr char kSample[] = "malloc:sample";
inline constexpr char kSampleFree[] = "malloc:sample_free";
inline constexpr char kSampleKept[] = "malloc:sample_kept";

// The preload for locks.
inline constexpr char kLockGroup[] = "lock:";
inline constexpr char kLockGlob[] = "lock:*";
inline constexpr char kLockWait[] = "lock:wait";
inline constexpr char kConditionWait[] = "lock:cond_wait";
inline constexpr char kLockAcquire[] = "lock:acquire";
inline constexpr char kLockRelease[] = "lock:release";

}  // namespace shmtrace::shm::names
