// The least that a function tracer can do: read the counter, and store 8 bytes in a private ring that stays
// in the cache. It serves one thread, and nobody reads it.

#include "shm/clock.h"

namespace {

constexpr uint32_t kRecords = 2048;
[[gnu::used]] uint32_t ring[kRecords][2];
uint32_t written = 0;

void record(void* function) {
  uint32_t* place = ring[written++ % kRecords];
  place[0] = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(function));
  place[1] = static_cast<uint32_t>(shmtrace::shm::read_counter());
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" void __cyg_profile_func_enter(void* function, void* /*call_site*/) { record(function); }
extern "C" void __cyg_profile_func_exit(void* function, void* /*call_site*/) { record(function); }
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
