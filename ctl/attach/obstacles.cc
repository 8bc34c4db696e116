// Words each refusal, with its way out.
#include "ctl/attach/obstacles.h"

#include <elf.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "ctl/attach/owner.h"
#include "ctl/attach/process_image.h"
#include "shm/system.h"
#include "trace/symbols/elf_file.h"

namespace shmtrace::ctl {
namespace {

constexpr char kOtherWays[] = "use --profile, or restart it under 'shmtrace record'";

}  // namespace

void require_suitable_program(int32_t pid) {
#ifndef __x86_64__
  throw Refusal(fmt::format("shmtrace can attach only on x86-64; {}", kOtherWays));
#endif
  const auto program = trace::ElfFile::open(fmt::format("/proc/{}/exe", pid));
  if (program == nullptr) throw Refusal("its executable cannot be read");
  if (program->is_32_bit() || program->machine() != EM_X86_64)
    throw Refusal("it is not an x86-64 program, and shmtrace can attach only to those; use --profile");
  const ProcessImage image(pid);
  // `ld.so ./app` has no interpreter either.
  if (!program->has_interpreter() &&
      (image.executable() == nullptr || !image.executable()->name().starts_with("ld-")))
    throw Refusal("it is static, so it can load no library; use --profile, or link it dynamically");
}

void require_running(int32_t pid) {
  for (const int32_t tid : thread_ids_of(pid)) {
    const ThreadStatus thread = thread_status(tid);
    if (thread.tracer != 0 && thread.tracer != gettid()) {
      throw PassingRefusal(
          fmt::format("process {} is tracing it, as a debugger does; detach that first", thread.tracer));
    }
    if (thread.state == 'T')
      throw PassingRefusal(fmt::format("it is stopped; continue it with 'kill -CONT {}'", pid));
  }
}

void require_unconfined(const ThreadStatus& thread, uint32_t allowed_filters) {
  if (thread.has_shadow_stack) throw Refusal(fmt::format("it has a shadow stack; {}", kOtherWays));
  if (thread.seccomp_is_strict)
    throw Refusal(
        fmt::format("it is in seccomp's strict mode, in which loading a library kills it; {}", kOtherWays));
  if (thread.seccomp_filters <= allowed_filters) return;
  throw Refusal(fmt::format(
      "it is under seccomp, whose filter may kill it for loading a library; {}, or take that risk with "
      "--force-attach",
      kOtherWays));
}

uint32_t count_seccomp_filters(int32_t pid) {
  uint32_t most = 0;
  for (const int32_t tid : thread_ids_of(pid)) most = std::max(most, thread_status(tid).seccomp_filters);
  return most;
}

void require_shared_path(int32_t pid, const std::string& path) {
  struct stat ours {};
  struct stat theirs {};
  if (stat(path.c_str(), &ours) != 0)
    throw Refusal(fmt::format("it could not open {}: {}", path, strerror(errno)));
  if (stat(fmt::format("/proc/{}/root{}", pid, path).c_str(), &theirs) == 0 && theirs.st_dev == ours.st_dev &&
      theirs.st_ino == ours.st_ino)
    return;
  throw Refusal(
      fmt::format("it does not see our {}, as in a container or after chroot; run shmtrace in there, or "
                  "mount that at the same path",
                  path));
}

std::string explain_yama(int scope) {
  const std::string setting = fmt::format("kernel.yama.ptrace_scope is {}", scope);
  if (scope >= 3) return fmt::format("{}, which forbids all attaching; {}", setting, kOtherWays);
  return fmt::format("{}, so only {} with CAP_SYS_PTRACE may attach; run shmtrace as root with --user, or {}",
                     setting, scope == 1 ? "its ancestors and processes" : "processes", kOtherWays);
}

void require_permission(int32_t pid) {
  {
    // This call is checked as ptrace is, but not by Yama.
    const WithoutPtraceRight unprivileged;
    void* list = nullptr;
    size_t size = 0;
    if (shm::sys(SYS_get_robust_list, pid, &list, &size) == -EPERM) {
      throw Refusal(fmt::format(
          "it is not dumpable, or has rights that we lack, as after setuid or PR_SET_DUMPABLE; {}",
          kOtherWays));
    }
  }
  char byte = 0;
  if (read_memory(pid, 0, &byte, 1) || errno == EFAULT) return;
  if (errno == ESRCH) throw ImageGone();
  const int error = errno;
  if (const int scope = yama_scope()) throw Refusal(explain_yama(scope));
  throw Refusal(
      fmt::format("the kernel does not let us read its memory ({}); {}", strerror(error), kOtherWays));
}

}  // namespace shmtrace::ctl
