#include "shm/segment.h"

#include <sys/mman.h>

namespace shmtrace::shm {

bool Segment::back(uint64_t offset, uint64_t size) const {
  const uint64_t page = page_size();
  const uint64_t begin = offset / page * page;
  const uint64_t length = round_up(offset + size, page) - begin;
  return sys(SYS_mprotect, base_ + begin, length, PROT_READ | PROT_WRITE) == 0 &&
         sys(SYS_madvise, base_ + begin, length, MADV_POPULATE_WRITE) == 0;
}

}  // namespace shmtrace::shm
