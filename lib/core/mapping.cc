// Chooses the windows, and makes and trims the mappings.
#include "lib/core/mapping.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include <bit>
#include <cstddef>
#include <span>

#include "lib/core/catalogue.h"
#include "lib/core/process.h"

namespace shmtrace::lib {
namespace {

using shm::Control;
using shm::Part;
using shm::Range;
using shm::sys;

constexpr int kReadWrite = PROT_READ | PROT_WRITE;
// The segment's windows get this fraction of the limit on locked memory. With the control object and the
// runtime's private tables, that comes to less than a quarter.
constexpr uint64_t kLockShare = 8;

constinit ino_t control_inode = 0;

// Whether the limit on locked memory forbids a mapping of that size. It has no type, so that it fails either
// way: the kernel checks the limit first.
bool exceeds_lock_limit(uint64_t size, int flags) {
  return sys(SYS_mmap, nullptr, size, PROT_NONE, MAP_ANONYMOUS | flags, -1, 0) == -EAGAIN;
}

// Whether mlockall(MCL_FUTURE) is in force, under a limit that matters.
bool new_mappings_are_limited() { return exceeds_lock_limit(kLockShare * shm::kMaxSegmentSize, 0); }

void unmap(char* base, Range range) {
  if (range.begin < range.end) sys(SYS_munmap, base + range.begin, range.size());
}

// Maps ranges of a file at their offsets from one address, which it returns. No one call can reserve the span
// without being charged for it, so it tries places below the newest mapping, where there is usually nothing.
char* map_ranges(std::span<const Range> ranges, int protection, int fd) {
  constexpr int kMostTries = 16;
  char* base = shm::map_memory(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS);
  if (base == nullptr) return nullptr;
  sys(SYS_munmap, base, 1);
  for (int attempt = 0; attempt < kMostTries; ++attempt) {
    base -= 2 * shm::kMaxSegmentSize;
    const auto failed = std::ranges::find_if_not(ranges, [&](const Range& range) {
      if (range.size() == 0) return true;
      char* got = shm::map_memory(base + range.begin, range.size(), protection, MAP_SHARED, fd, range.begin);
      if (got != nullptr && got != base + range.begin) sys(SYS_munmap, got, range.size());
      return got == base + range.begin;
    });
    if (failed == ranges.end()) return base;
    for (const Range& range : std::span(ranges.begin(), failed)) unmap(base, range);
  }
  return nullptr;
}

// The pages of the control object that shm::kNarrowView reaches, in order and with no overlap.
std::array<Range, 9> narrow_control_ranges() {
  constexpr shm::ControlView kView = shm::kNarrowView;
  std::array<Range, 9> ranges;
  size_t count = 0;
  const auto add = [&](uint64_t offset, uint64_t size) {
    const uint64_t page = shm::page_size();
    const uint64_t begin = std::max(offset / page * page, count != 0 ? ranges[count - 1].end : 0);
    ranges[count++] = {begin, std::max(begin, shm::round_up(offset + size, page))};
  };
  add(0, offsetof(Control, padding));
  add(offsetof(Control, live), sizeof(shm::LiveHeader) + kView.sessions * sizeof(shm::SessionLive));
  for (const uint64_t table : {offsetof(Control, tables[0]), offsetof(Control, tables[1])}) {
    add(table + offsetof(shm::Table, sessions), kView.sessions * sizeof(shm::Session));
    add(table + offsetof(shm::Table, rules), kView.rules * sizeof(shm::Rule));
    add(table + offsetof(shm::Table, text), kView.text);
  }
  add(offsetof(Control, selectors), kView.selectors * sizeof(shm::Selector));
  return ranges;
}

// Other threads may be reading it. So the view is narrowed first, and the rules are checked after that: what
// a thread can still have found through the old view is then in the new one too.
void narrow_control() {
  if (process.control_is_narrow.load() || !process.control->fits(shm::kNarrowView)) return;
  process.control_is_narrow.store(true);
  if (!process.control->fits(shm::kNarrowView)) return process.control_is_narrow.store(false);
  auto* base = reinterpret_cast<char*>(process.control);
  uint64_t kept_end = 0;
  for (const Range& kept : narrow_control_ranges())
    unmap(base, {std::exchange(kept_end, kept.end), kept.begin});
  unmap(base, {kept_end, sizeof(Control)});
}

// Leaves the program nearly all of a limited address space.
uint64_t affordable_size() {
  rlimit space{};
  if (sys(SYS_prlimit64, 0, RLIMIT_AS, nullptr, &space) != 0) return 0;
  return std::bit_floor(
      std::min<uint64_t>({shm::kMaxSegmentSize, shm::file_size_limit(), space.rlim_cur / 32}));
}

// At the usual limit of 8 MiB this gives 64 threads, 128 state records and 640 KiB of sub-buffers.
void narrow_windows(uint64_t limit) {
  const uint64_t share = limit / kLockShare;
  const uint64_t data = share / 8 * 5;
  const uint64_t sub_buffers = data >> shm::kSmallSizeLog2;
  shm::Backing& backing = process.backing;
  backing.narrow(Part::kCatalogue, std::max(share / 8, catalogue_end() + share / 16));
  backing.narrow(Part::kThreads, share / 8);
  backing.narrow(Part::kWords, sub_buffers * sizeof(uint64_t));
  backing.narrow(Part::kHeaders, sub_buffers * sizeof(shm::SubBufferHeader));
  backing.narrow(Part::kStates, share / 16);
  backing.narrow(Part::kData, data);
}

std::array<Range, shm::kPartCount> windows() {
  std::array<Range, shm::kPartCount> all;
  for (size_t part = 0; part < all.size(); ++part) all[part] = process.backing.window(Part(part));
  return all;
}

// Calls `visit(Range)` for what the windows cover from `offset` on, joining those that touch.
template <class Visit>
void for_each_mapped_range(uint64_t offset, Visit visit) {
  Range joined{offset, offset};
  for (const Range& window : windows()) {
    if (window.begin > joined.end) {
      if (joined.size() != 0) visit(joined);
      joined.begin = window.begin;
    }
    joined.end = std::max(joined.begin, window.end);
  }
  if (joined.size() != 0) visit(joined);
}

void start_using_segment(uint64_t catalogue_bytes) {
  process.backing.restart(process.control->live.free_space, catalogue_bytes);
  process.pool.start(process.segment, process.backing);
  for_each_mapped_range(0, [](Range range) {
    sys(SYS_madvise, process.segment.base() + range.begin, range.size(), MADV_DONTDUMP);
  });
}

void report_windows() {
  shm::RuntimeReport& report = process.segment.header().report;
  report.locked.store(process.is_locked ? 1 : 0);
  const bool is_fixed = process.is_locked || process.pool.is_realtime();
  report.ring_memory.store(is_fixed ? process.backing.window(Part::kData).size() : 0);
}

}  // namespace

uint64_t lock_limit() {
  rlimit limit{};
  if (!exceeds_lock_limit(kLockShare * shm::kMaxSegmentSize, MAP_LOCKED) ||
      sys(SYS_prlimit64, 0, RLIMIT_MEMLOCK, nullptr, &limit) != 0) {
    return kNoLockLimit;
  }
  return limit.rlim_cur;
}

bool map_control(int fd) {
  struct stat status {};
  if (!shm::stat_of(fd, status)) return false;
  if (process.control == nullptr) process.is_locked = new_mappings_are_limited();
  if (process.control == nullptr || status.st_ino != control_inode) {
    const auto narrow = narrow_control_ranges();
    const Range whole[] = {{0, sizeof(Control)}};
    char* base = process.is_locked ? map_ranges(narrow, PROT_READ, fd)
                                   : shm::map_memory(nullptr, sizeof(Control), PROT_READ, MAP_SHARED, fd);
    if (base == nullptr) return false;
    auto* control = reinterpret_cast<Control*>(base);
    const size_t live_size =
        process.is_locked ? narrow[1].size() : offsetof(Control, tables) - offsetof(Control, live);
    if (sys(SYS_mprotect, &control->live, live_size, kReadWrite) != 0 || !shm::adopt_control(*control)) {
      for (const Range& range : process.is_locked ? std::span<const Range>(narrow) : whole)
        unmap(base, range);
      return false;
    }
    process.control = control;
    process.control_is_narrow.store(process.is_locked);
    control_inode = status.st_ino;
  }
  return true;
}

bool map_first_segment(int fd) {
  const uint64_t size = affordable_size();
  if (size < shm::kMinSegmentSize || sys(SYS_ftruncate, fd, size) != 0) return false;
  process.backing.lay_out(shm::Layout::for_size(size));
  if (process.is_locked) narrow_windows(lock_limit());
  char* base = process.is_locked ? map_ranges(windows(), PROT_NONE, fd)
                                 : shm::map_memory(nullptr, size, PROT_NONE, MAP_SHARED, fd);
  if (base == nullptr) return false;
  process.segment = shm::Segment(base, size);
  process.backing.place_at(base);
  start_using_segment(0);
  if (!process.backing.back(0, shm::kCatalogueStart + 1)) return false;
  report_windows();
  return true;
}

// After a raw fork, other threads may be testing the flags, which must then stay readable throughout.
// The copy backs all but the header and, on a disk, the rest of its own last page.
bool map_child_segment(int fd) {
  char* base = process.segment.base();
  const uint64_t size = process.segment.layout().size;
  const uint64_t used = shm::round_up(catalogue_end(), shm::page_size());
  if (size > shm::file_size_limit() || sys(SYS_ftruncate, fd, size) != 0 ||
      !process.control->live.free_space.take(used, shm::Need::kEssential) ||
      shm::write_at(fd, base + shm::kCatalogueStart, catalogue_end() - shm::kCatalogueStart,
                    shm::kCatalogueStart) != 0) {
    return false;
  }
  bool mapped = true;
  const auto map = [&](Range range, int protection) {
    mapped &= shm::map_memory(base + range.begin, range.size(), protection, MAP_SHARED | MAP_FIXED, fd,
                              range.begin) != nullptr;
  };
  for_each_mapped_range(used, [&](Range range) { map(range, PROT_NONE); });
  map({0, used}, kReadWrite);
  const auto back_page = [](char* page) { return sys(SYS_madvise, page, 1, MADV_POPULATE_WRITE) == 0; };
  if (!mapped || !back_page(base) || !back_page(base + used - shm::page_size())) return false;
  start_using_segment(used);
  report_windows();
  return true;
}

void replace_segment_with_zeroes(int protection_beyond_catalogue) {
  constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;
  char* base = process.segment.base();
  if (base == nullptr) return;
  const uint64_t used = shm::round_up(catalogue_end(), shm::page_size());
  shm::map_memory(base, used, kReadWrite, kFlags);
  for_each_mapped_range(used, [&](Range range) {
    shm::map_memory(base + range.begin, range.size(), protection_beyond_catalogue, kFlags);
  });
}

void narrow_mappings(uint64_t limit) {
  process.is_locked = true;
  narrow_control();
  narrow_windows(limit);
  unmap_beyond_windows();
  process.pool.unmap_beyond_window();
}

void unmap_beyond_windows() {
  // Another thread may be about to add one more sub-buffer.
  const uint64_t sub_buffers = process.segment.sub_buffer_count() + 1;
  const std::pair<Part, uint64_t> in_use[] = {{Part::kCatalogue, 0},
                                              {Part::kThreads, 0},
                                              {Part::kWords, sub_buffers * sizeof(uint64_t)},
                                              {Part::kHeaders, sub_buffers * sizeof(shm::SubBufferHeader)},
                                              {Part::kStates, 0},
                                              {Part::kData, process.segment.header().data_used.load()}};
  for (const auto& [part, bytes] : in_use)
    unmap(process.segment.base(), process.backing.give_up_tail(part, bytes));
  report_windows();
}

}  // namespace shmtrace::lib
