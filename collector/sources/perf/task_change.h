// Decodes the kernel's records of a thread's life: its start, names, context switches and end.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "collector/sources/perf/perf_buffers.h"
#include "shm/bytes.h"

namespace shmtrace::collector {

struct TaskChange {
  enum class Kind : uint8_t { kRun, kPreempt, kSleep, kFork, kExec, kRename, kExit };
  Kind kind{};
  int32_t pid = 0;
  int32_t tid = 0;
  uint64_t time = 0;
  int32_t parent_pid = 0;  ///< For kFork, these two are the thread that made this one.
  int32_t parent_tid = 0;
  std::string_view name{};  ///< For kExec and kRename. It lies in the record.
};

/// Nothing for a record of another type.
inline std::optional<TaskChange> task_change_of(const PerfRecord& record) {
  using enum TaskChange::Kind;
  const auto id = [&](size_t index) { return shm::get<int32_t>(&record.body[index * sizeof(int32_t)]); };
  if (record.type == PERF_RECORD_FORK && id(0) > 0 && id(2) > 0)
    return {{kFork, id(0), id(2), record.time, id(1), id(3)}};
  if (record.type == PERF_RECORD_COMM) {
    const std::string_view padded = record.body.substr(2 * sizeof(int32_t));
    const bool is_exec = (record.misc & PERF_RECORD_MISC_COMM_EXEC) != 0;
    return {
        {is_exec ? kExec : kRename, id(0), id(1), record.time, 0, 0, padded.substr(0, padded.find('\0'))}};
  }
  if (record.type == PERF_RECORD_EXIT) return {{kExit, record.pid, record.tid, record.time}};
  if (record.type != PERF_RECORD_SWITCH) return std::nullopt;
  const TaskChange::Kind state = (record.misc & PERF_RECORD_MISC_SWITCH_OUT) == 0           ? kRun
                                 : (record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0 ? kPreempt
                                                                                            : kSleep;
  return {{state, record.pid, record.tid, record.time}};
}

}  // namespace shmtrace::collector
