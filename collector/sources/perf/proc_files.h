// What /proc says of running threads. A thread's id serves wherever a process's does.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "shm/system.h"
#include "shm/view/proc_text.h"

namespace shmtrace::collector {

shm::Fd open_proc_file(int32_t tid, std::string_view name);
/// All of /proc/TID/NAME; empty if it cannot be read.
std::string proc_file_text(int32_t tid, std::string_view name);
/// As many of the `size` bytes at `offset` as can be read. For /proc/TID/mem, the offset is an address.
std::string bytes_at(const shm::Fd& file, uint64_t offset, uint64_t size);

using shm::thread_ids_of;
/// Empty if the thread is gone.
std::string thread_name_of(int32_t tid);

enum class TaskState : uint8_t { kGone, kRunnable, kAsleep };
/// A thread that has begun to exit counts as gone.
TaskState state_of_task(int32_t tid);

}  // namespace shmtrace::collector
