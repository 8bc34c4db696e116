// Knows which threads are inside a tracepoint, so that a provider can wait for them before it is unloaded.
//
// This is the read-copy-update scheme of LTTng-UST's binary interface: a program that is built with
// _LGPL_SOURCE has the reading side compiled in.
#pragma once

#include <atomic>

#include "lib/lttng/stand_in/draft.h"

#define SHMTRACE_EXPORT extern "C" [[gnu::visibility("default")]]

namespace shmtrace::stand_in {

/// A thread's state. It is never freed, and passes from an ended thread to a new one.
struct Reader {
  /// Programs expect it first. The low half counts nested tracepoints, and the high half is the phase in
  /// which the outermost began. Only its thread writes it; synchronize() reads it after a barrier in every
  /// thread.
  std::atomic<unsigned long> counter;
  Reader* next;
  std::atomic<bool> is_taken;
  DraftCache drafts;
};

/// Valid inside a tracepoint.
SHMTRACE_EXPORT constinit thread_local Reader* lttng_ust_urcu_reader [[gnu::tls_model("initial-exec")]];

/// Returns true once each other thread has left the tracepoints that it was in. It gives up only if the
/// program is exiting.
bool synchronize();

/// Guards the lists of providers and tracepoints, and synchronize().
class RegistryLock {
 public:
  RegistryLock();
  ~RegistryLock();
  RegistryLock(const RegistryLock&) = delete;
  RegistryLock& operator=(const RegistryLock&) = delete;
};

}  // namespace shmtrace::stand_in
