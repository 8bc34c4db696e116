// Memory and messages for the stand-in, which leaves the program's allocator and stdio alone.
#pragma once

#include <sys/mman.h>

#include <initializer_list>
#include <string_view>

#include "shm/system.h"
#include "shm/text.h"

namespace shmtrace::stand_in {

/// Zeroed pages, or null.
inline void* allocate(size_t size) {
  return shm::map_memory(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
}
inline void deallocate(void* memory, size_t size) { shm::sys(SYS_munmap, memory, size); }

/// Writes a line to standard error. The user asked for the stand-in by name, and may have no tool of ours
/// running.
inline void warn(std::initializer_list<std::string_view> parts) {
  shm::FixedText<1023> line;
  line.add("shmtrace: warning: ");
  for (const std::string_view part : parts) line.add(part);
  line.add('\n');
  shm::sys(SYS_write, STDERR_FILENO, line.c_str(), line.view().size());
}

}  // namespace shmtrace::stand_in
