// The arguments of a function hook, and what it can tell from where it was called.
#pragma once

#include <cstdint>

namespace shmtrace::lib {

/// What a hook knows of the function that called it.
struct Call {
  uint64_t function;
  uint64_t call_site;  ///< Where the function returns to. An inlined function passes its host's.
  uint64_t hook_site;  ///< Where the hook returns to.
  uint64_t stack;      ///< The function's stack pointer.

  /// True if the function gave up its frame and then jumped to its exit hook. `stack` is then its caller's.
  bool is_tail_call() const { return hook_site == call_site; }
};

/// A patched function has no hooks of its own. Its CallFrame has as `stack` the address of its return
/// address, plus this. `call_site` is then the return stub's, and `hook_site` the caller's.
inline constexpr uint64_t kPatchedMark = 1;

}  // namespace shmtrace::lib
