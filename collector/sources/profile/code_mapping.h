// A process's executable memory, as the kernel describes it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "collector/sources/perf/perf_buffers.h"

namespace shmtrace::collector {

struct CodeMapping {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t offset = 0;  ///< In the file.
  uint64_t inode = 0;   ///< 0 if there is no file.
  std::string path;

  bool operator==(const CodeMapping&) const = default;
};

/// From a PERF_RECORD_MMAP2.
CodeMapping mapping_in(const PerfRecord& record);

enum class MappingsWanted : uint8_t { kExecutable, kAll };
/// From /proc, in order of address. Empty if the thread is gone.
std::vector<CodeMapping> read_mappings(int32_t tid, MappingsWanted wanted);

}  // namespace shmtrace::collector
