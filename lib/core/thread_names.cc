// Saves the names of the threads that are still alive when their process exits or calls exec.
#include "lib/core/thread_names.h"

#include <sys/prctl.h>

#include "lib/core/process.h"
#include "lib/core/writers.h"

namespace shmtrace::lib {
namespace {

constinit long first_seccomp_mode = 0;

long seccomp_mode() { return shm::sys(SYS_prctl, PR_GET_SECCOMP, 0, 0, 0, 0); }

void save_name(shm::ThreadSlot& slot, int32_t tid) {
  shm::FixedText<47> path;
  path.add("/proc/self/task/").add_number(tid).add("/comm");
  char name[sizeof slot.name] = {};
  const size_t size = shm::read_file(path.c_str(), name, sizeof name);
  if (size == 0) return;
  name[size - 1] = '\0';  // It was a newline.
  memcpy(slot.name, name, sizeof name);
  slot.named_at_end.store(1, std::memory_order_release);
}

}  // namespace

void prepare_thread_names() { first_seccomp_mode = seccomp_mode(); }

void save_other_threads_names() {
  if (!attached() || !has_ring() || process.segment.thread_count() == 0) return;
  const int32_t own_tid = current_tid();
  for (uint32_t index = 0; index < process.segment.thread_count(); ++index) {
    shm::ThreadSlot& slot = process.segment.thread(index);
    const int32_t tid = slot.tid.load();
    if (tid <= 0 || tid == own_tid || slot.exited.load() != 0) continue;
    // A program that has put itself in a sandbox since it started may be killed for opening a file.
    if (seccomp_mode() != first_seccomp_mode) return;
    save_name(slot, tid);
  }
}

}  // namespace shmtrace::lib
