// The reasons to leave a process alone that can be seen without touching it. Each function throws Refusal.
#pragma once

#include <cstdint>
#include <string>

#include "ctl/attach/proc_files.h"

namespace shmtrace::ctl {

/// It must be a dynamic x86-64 program, on x86-64.
void require_suitable_program(int32_t pid);
/// It must be neither stopped nor traced.
void require_running(int32_t pid);
/// The thread may have that many seccomp filters, and no shadow stack.
void require_unconfined(const ThreadStatus& thread, uint32_t allowed_filters);
/// The most seccomp filters that any of its threads has.
uint32_t count_seccomp_filters(int32_t pid);
/// The process must find the same file at `path` as we do.
void require_shared_path(int32_t pid, const std::string& path);

/// What to say if ptrace is denied under a yama_scope() other than 0.
std::string explain_yama(int scope);
/// The kernel must let the calling thread trace the process, and must not need root's rights for that.
void require_permission(int32_t pid);

}  // namespace shmtrace::ctl
