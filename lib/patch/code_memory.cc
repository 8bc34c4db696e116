// Finds free addresses near a module, and keeps the pages on which one-byte jumps land.
#if defined(__x86_64__)

#include "lib/patch/code_memory.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>

#include "shm/bytes.h"
#include "shm/patch_plan.h"
#include "shm/text.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] void* __libc_stack_end;

namespace shmtrace::lib {
namespace {

constexpr uint64_t kMebibyte = uint64_t{1} << 20;
constexpr uint64_t kReach = (uint64_t{1} << 31) - kCodePage;

// True for addresses that are free only so that a null pointer faults, or the stack or the heap can grow.
// malloc turns to mmap when it finds the heap's way blocked, so that needs only a little room.
bool must_stay_free(uint64_t begin, uint64_t end) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  shm::sys(SYS_prlimit64, 0, RLIMIT_STACK, nullptr, &limit);
  const auto stack = reinterpret_cast<uint64_t>(__libc_stack_end);
  const uint64_t stack_room =
      std::clamp<uint64_t>(limit.rlim_cur, 128 * kMebibyte, 65536 * kMebibyte) + 2 * kMebibyte;
  const auto heap = static_cast<uint64_t>(shm::sys(SYS_brk, 0));
  return begin < kMebibyte || end < begin || (begin < stack && end + stack_room > stack) ||
         (end > heap && begin < heap + kMebibyte / 4);
}

char* map_at(uint64_t address, uint64_t size, int protection) {
  if (must_stay_free(address, address + size)) return nullptr;
  char* mapped = shm::map_memory(reinterpret_cast<void*>(address), size, protection,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE);
  if (mapped == nullptr || reinterpret_cast<uint64_t>(mapped) == address) return mapped;
  shm::sys(SYS_munmap, mapped, size);  // A kernel that does not know the flag takes the address as a hint.
  return nullptr;
}

bool is_in_reach(uint64_t from, uint64_t to) { return to - from + kReach < 2 * kReach; }

// The pages on which jumps land. Each takes one of the kernel's 65,530 mappings, so their number is limited.
// Such a page is never unmapped, since a thread may be on it.
class Landings {
 public:
  bool add(uint64_t site, uint64_t landing, uint64_t pad) {
    // A far pad needs `jmp *0(%rip)` and its address.
    const uint64_t size = is_in_reach(landing, pad) ? shm::kJumpSize : 14;
    if (!make_table() || !own_page(landing / kCodePage) || !own_page((landing + size - 1) / kCodePage))
      return false;
    Landing* entry = claim(site, landing, size);
    if (entry == nullptr || !protect_code(landing, landing + size, true)) return false;
    if (size == shm::kJumpSize) {
      write_jump(landing, pad);
    } else {
      shm::put(shm::put(shm::put(reinterpret_cast<char*>(landing), uint16_t{0x25ff}), uint32_t{0}), pad);
    }
    return protect_code(landing, landing + size, false);
  }

  void forget(uint64_t begin, uint64_t end) {
    for (uint32_t at = 1; at <= count_; ++at) {
      Landing& entry = table_->landings[at];
      if (entry.site >= begin && entry.site < end) entry.site = 0;
    }
  }

 private:
  static constexpr uint32_t kMostPages = 24576;
  static constexpr uint32_t kMostLandings = 1 << 17;
  static constexpr unsigned kPageBits = 15;

  struct Landing {
    uint64_t site;  // 0 if the landing is no longer used.
    uint64_t address;
    uint32_t size;
    uint32_t next;  // That begins on the same page.
  };
  struct Page {
    uint64_t number;
    uint32_t first;
  };
  struct Table {
    Page pages[1U << kPageBits];
    Landing landings[kMostLandings];
  };

  bool make_table() {
    if (table_ == nullptr) {
      table_ = reinterpret_cast<Table*>(shm::map_memory(nullptr, sizeof(Table), PROT_READ | PROT_WRITE,
                                                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE));
    }
    return table_ != nullptr;
  }

  Page& find(uint64_t number) {
    for (uint64_t at = shm::hash_index(number, kPageBits);; ++at) {
      Page& page = table_->pages[at % (1U << kPageBits)];
      if (page.number == number || page.number == 0) return page;
    }
  }

  bool own_page(uint64_t number) {
    Page& page = find(number);
    if (page.number != 0) return true;
    if (page_count_ == kMostPages || map_at(number * kCodePage, kCodePage, PROT_READ | PROT_EXEC) == nullptr)
      return false;
    page.number = number;
    ++page_count_;
    return true;
  }

  // Null if another site's landing is in the way. A site that is patched again gets its old one.
  Landing* claim(uint64_t site, uint64_t address, uint32_t size) {
    Landing* found = nullptr;
    for (uint64_t number = address / kCodePage - 1; number <= address / kCodePage + 1; ++number) {
      for (uint32_t at = find(number).first; at != 0; at = table_->landings[at].next) {
        Landing& other = table_->landings[at];
        if (other.address >= address + size || other.address + other.size <= address) continue;
        if (other.site != 0 && other.site != site) return nullptr;
        if (other.address == address) found = &other;
      }
    }
    if (found == nullptr) {
      if (count_ + 1 == kMostLandings) return nullptr;
      found = &table_->landings[++count_];
      found->next = std::exchange(find(address / kCodePage).first, count_);
    }
    *found = {site, address, size, found->next};
    return found;
  }

  Table* table_ = nullptr;
  uint32_t page_count_ = 0;
  uint32_t count_ = 0;
};

constinit Landings landings;

}  // namespace

char* map_near(uint64_t begin, uint64_t end, uint64_t size) {
  constexpr int kWritable = PROT_READ | PROT_WRITE;
  const auto reaches = [&](uint64_t address) {
    return is_in_reach(address, end) && is_in_reach(address + size, begin);
  };
  // The kernel's own choice is near the libraries, and leaves no hole among them.
  if (char* any = shm::map_memory(nullptr, size, kWritable, MAP_PRIVATE | MAP_ANONYMOUS)) {
    if (reaches(reinterpret_cast<uint64_t>(any))) return any;
    shm::sys(SYS_munmap, any, size);
  }
  // Below the module, or else as far above it as can be: an executable's heap grows upwards from its end.
  const uint64_t below = (begin - size) / kCodePage * kCodePage;
  for (uint64_t step = 0; size < begin && step < below && reaches(below - step); step += kMebibyte / 4) {
    if (char* mapped = map_at(below - step, size, kWritable)) return mapped;
  }
  for (uint64_t address = (begin + kReach - size - kCodePage) / kCodePage * kCodePage; address > end;
       address -= kMebibyte) {
    if (char* mapped = reaches(address) ? map_at(address, size, kWritable) : nullptr) return mapped;
  }
  return nullptr;
}

bool protect_code(uint64_t begin, uint64_t end, bool writable) {
  const uint64_t first = begin / kCodePage * kCodePage;
  return shm::sys(SYS_mprotect, first, end - first, PROT_READ | PROT_EXEC | (writable ? PROT_WRITE : 0)) == 0;
}

void write_jump(uint64_t address, uint64_t target) {
  shm::put(shm::put(reinterpret_cast<char*>(address), shm::kJumpOpcode),
           static_cast<uint32_t>(target - address - shm::kJumpSize));
}

bool add_landing(uint64_t site, uint64_t landing, uint64_t pad) { return landings.add(site, landing, pad); }

void forget_landings(uint64_t begin, uint64_t end) { landings.forget(begin, end); }

}  // namespace shmtrace::lib

#endif
