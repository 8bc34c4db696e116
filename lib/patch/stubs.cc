// Decides whether a caller may have a stub, and adds it to the table without a lock.
#if defined(__x86_64__)

#include "lib/patch/stubs.h"

#include <dlfcn.h>

#include "lib/core/patch_support.h"
#include "shm/unwind/frame_tables.h"

namespace shmtrace::lib {

StubEntry shmtrace_stub_table[kStubCount];
constinit std::atomic<uint32_t> stub_index[1U << kStubIndexBits] = {};

namespace {

constinit std::atomic<uint32_t> last_plain_stub{0};
constinit std::atomic<uint32_t> last_probe_stub{SHMTRACE_PLAIN_STUBS - 1};

const void* module_of(uint64_t address) {
  dl_find_object found;
  return _dl_find_object(reinterpret_cast<void*>(address), &found) == 0 ? found.dlfo_link_map : nullptr;
}

// The owner of generated code may look return addresses up as it walks the stack. V8 keeps some such code in
// its module, with no unwind table.
bool may_be_generated(uint64_t address) {
  dl_find_object found;
  if (_dl_find_object(reinterpret_cast<void*>(address), &found) != 0) return true;
  if (!callers_are_doubted.load()) return false;
  const shm::FrameTables tables;
  const auto index = reinterpret_cast<uint64_t>(found.dlfo_eh_frame);
  const uint64_t place = index != 0 ? tables.find(index, address) : 0;
  shm::FrameEntry entry;
  return place == 0 || !tables.read(place, entry) || address - entry.start >= entry.size;
}

uint32_t take_stub(const StubEntry& wanted) {
  const bool is_plain = wanted.probe_words == 0 && wanted.earlier == 0;
  std::atomic<uint32_t>& last = is_plain ? last_plain_stub : last_probe_stub;
  const uint32_t end = is_plain ? SHMTRACE_PLAIN_STUBS : kStubCount;
  if (last.load() + 1 >= end) return 0;
  const uint32_t stub = ++last;
  return stub < end ? stub : 0;
}

}  // namespace

uint32_t add_stub(const StubEntry& wanted) {
  // The runtime's own calls of libc are none of the program's, and recording them would never end.
  const void* module = module_of(wanted.caller - 1);
  if (module == module_of(reinterpret_cast<uint64_t>(&shmtrace_patched_enter)) ||
      module == module_of(address_of_stub(0)))
    return 0;
  const uint32_t added = may_be_generated(wanted.caller - 1) ? 0 : take_stub(wanted);
  if (added == 0) {
    shmtrace_patched_miss();
    return 0;
  }
  shmtrace_stub_table[added] = wanted;
  for (;;) {
    uint32_t found = 0;
    std::atomic<uint32_t>& place = find_stub(wanted, found);
    if (found != 0) return found;
    if (place.compare_exchange_strong(found, added)) return added;
  }
}

}  // namespace shmtrace::lib

#endif
