// What libshmtrace exports for libshmtrace-patch.so. It is no part of the public interface.
//
// Patched code does not expect a call, so it may have a value in any register. The functions named `try` use
// only the general registers, and call nothing. If one cannot do its work, it has changed nothing that
// matters, and the caller saves the vector registers and calls the function without `try`.
#pragma once

#include <cstdint>

#include "shmtrace/detail/abi.h"

namespace shmtrace::lib {

struct PatchedCall {
  uint64_t function;
  uint64_t slot;      ///< The address of its return address.
  uint64_t stub;      ///< What will be there if its exit is caught.
  uint64_t caller;    ///< Where that stub returns to.
  bool is_tail_call;  ///< The function that jumped to it is traced, and has put a stub there.
};

enum class Tried : uint8_t { kFailed, kWantsExit, kSkipped };

}  // namespace shmtrace::lib

extern "C" {

SHMTRACE_I_API shmtrace::lib::Tried shmtrace_patched_try_enter(const shmtrace::lib::PatchedCall& call);
/// Returns whether the call's exit is wanted.
SHMTRACE_I_API bool shmtrace_patched_enter(const shmtrace::lib::PatchedCall& call);
SHMTRACE_I_API bool shmtrace_patched_try_exit(uint64_t slot);
/// Unless `stub` is 0, it ends only the calls that were entered with that PatchedCall::stub.
SHMTRACE_I_API void shmtrace_patched_exit(uint64_t slot, uint64_t stub);

/// Ends the calls whose return address was at `slot` or below it.
SHMTRACE_I_API void shmtrace_patched_catch(uint64_t slot);
/// False for an address on a fiber's stack or a signal handler's.
SHMTRACE_I_API bool shmtrace_patched_is_own_stack(uint64_t address);

/// For an event, a begin or an end whose fields are scalars. shmtrace_emit() and its kin do what it cannot.
SHMTRACE_I_API bool shmtrace_patched_try_record(const shmtrace_site* site, const shmtrace_value* values);

/// Counts a call that could not be recorded safely. It uses only the general registers.
SHMTRACE_I_API void shmtrace_patched_miss();

// The process's side of shm/patch_mailbox.h.

/// Starts the runtime, and notes the loaded modules. If those have changed, asks the session's tool for
/// plans. Returns whether an answer has come. `session` may be 0, for none.
SHMTRACE_I_API bool shmtrace_patched_ask(uint64_t session, bool has_threads);
/// The plans of the answer that is waiting, and their size. Null if there are none.
SHMTRACE_I_API char* shmtrace_patched_plans(uint64_t* size);
/// Hands the plans back. Unless `session` is 0, waits until its tool has seen them.
SHMTRACE_I_API void shmtrace_patched_applied(uint64_t session);
/// Has `on_load` called as each shared object is initialised.
SHMTRACE_I_API void shmtrace_patched_watch(void (*on_load)());
}
