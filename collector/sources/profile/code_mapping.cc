// Parses the kernel's two descriptions of a mapping.
#include "collector/sources/profile/code_mapping.h"

#include <algorithm>

#include "collector/sources/perf/proc_files.h"
#include "shm/bytes.h"
#include "shm/text.h"

namespace shmtrace::collector {

CodeMapping mapping_in(const PerfRecord& record) {
  struct Head {
    int32_t pid, tid;
    uint64_t start, size, offset, device, inode, inode_generation;
    uint32_t protection, flags;
  };
  const auto head = shm::get<Head>(record.body.data());
  const std::string_view padded = record.body.substr(sizeof head);
  return {head.start, head.start + head.size, head.offset, head.inode,
          std::string(padded.substr(0, padded.find('\0')))};
}

// A line is "START-END PERMISSIONS OFFSET DEVICE INODE   PATH".
std::vector<CodeMapping> read_mappings(int32_t tid, MappingsWanted wanted) {
  std::vector<CodeMapping> mappings;
  const std::string text = proc_file_text(tid, "maps");
  for (std::string_view rest = text; !rest.empty();) {
    std::string_view line = shm::take_until(rest, '\n');
    CodeMapping mapping;
    mapping.start = shm::leading_number(shm::take_until(line, '-'), 16);
    mapping.end = shm::leading_number(shm::take_until(line, ' '), 16);
    if (shm::take_until(line, ' ').find('x') == std::string_view::npos && wanted != MappingsWanted::kAll)
      continue;
    mapping.offset = shm::leading_number(shm::take_until(line, ' '), 16);
    shm::take_until(line, ' ');
    mapping.inode = shm::leading_number(shm::take_until(line, ' '));
    mapping.path = line.substr(std::min(line.find_first_not_of(' '), line.size()));
    mappings.push_back(std::move(mapping));
  }
  return mappings;
}

}  // namespace shmtrace::collector
