// What `record --attach` asks of libshmtrace-attach.so, which it has loaded into a running process.
//
// The library makes every change to the process and undoes it, always with the loader's lock held, so that no
// module can be unloaded under it. It keeps the list of changes in the process's own memory. A fork child
// thus inherits the list together with the changes, and a tool that dies takes nothing with it.
#pragma once

#include <climits>
#include <cstdint>

namespace shmtrace::shm {

inline constexpr char kAttachLibrary[] = "libshmtrace-attach.so";
/// The library's `void (const AttachRequest*, AttachReply*)`.
inline constexpr char kAttachFunction[] = "shmtrace_attach_run";
/// The library's AttachState.
inline constexpr char kAttachStateSymbol[] = "shmtrace_attach_state";
/// A process keeps the library for good, so a later release's tool may meet it.
inline constexpr uint32_t kAttachVersion = 1;

/// The tool that attaches keeps this byte of its journal locked. The library looks at it after it has set
/// AttachState::id, and gives up if it is free. So a command that clears up after a dead tool either sees the
/// id, or has nothing to undo.
inline constexpr uint64_t kAttacherLockByte = 1;

/// Written by the library. Tools read it from outside, to find the processes that have changes.
struct AttachState {
  uint32_t version;
  uint32_t seccomp_filters;  ///< From the request. A process that has gained one since may die of a call.
  uint64_t id;               ///< Set before the first change, and cleared after the last is undone.
};

struct AttachRequest {
  enum Action : uint32_t {
    kAttach,      ///< Load the runtime and the libraries, and redirect calls to the interposers.
    kApplyPlans,  ///< Apply the plans that are in the segment's PatchMailbox.
    kDetach,      ///< Undo all changes.
  };

  uint32_t version = kAttachVersion;
  Action action = kAttach;
  uint64_t id = 0;       ///< Of the attachment. kAttach first undoes what any other has left.
  uint64_t session = 0;  ///< For kApplyPlans.

  // The rest is for kAttach.
  uint32_t seccomp_filters = 0;
  bool wants_patches = false;
  bool wants_hooks = false;       ///< Redirect the calls that -finstrument-functions made.
  bool forbids_hooks = false;     ///< Fail if those calls reach the runtime anyway: they would count twice.
  char interposers[4][64] = {};   ///< The names of libraries that lie beside this one.
  char journal[48] = {};          ///< The name of a file in `directory`.
  char directory[PATH_MAX] = {};  ///< The shared-memory directory.
};

struct AttachReply {
  enum Outcome : uint32_t {
    kFailed = 0,  ///< `text` says why.
    kDone = 1,
    kBusy = 2,  ///< Another thread is in the loader or in fork. Nothing was changed; try again.
  };

  Outcome outcome;
  uint32_t unwritable;  ///< Places that stay as they were, because the kernel would not make them writable.
  char text[504];
};

}  // namespace shmtrace::shm
