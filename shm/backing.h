// Puts memory behind a process's own segment as it comes to be used.
//
// The segment is mapped with no access rights, so that an mlockall() does not fill the whole file. Each part
// is opened from its start, in steps that grow by half, since mprotect waits for every other thread that is
// mapping memory. Pages are then backed with MADV_POPULATE_WRITE, which fails where a store would be a
// SIGBUS.
//
// A process that locks its memory under a limit maps only a window at the start of each part.
#pragma once

#include <array>

#include "shm/free_space.h"
#include "shm/segment.h"

namespace shmtrace::shm {

/// The parts of a segment, in their order. The first includes the header.
enum class Part : uint8_t { kCatalogue, kThreads, kWords, kHeaders, kStates, kData };
inline constexpr size_t kPartCount = 6;

/// Offsets in a file.
struct Range {
  uint64_t begin = 0;
  uint64_t end = 0;

  uint64_t size() const { return end - begin; }
};

/// Lives in the process's private memory. Any thread may call back() at any time.
class Backing {
 public:
  /// Makes each window its whole part. They may be narrowed before the file is mapped.
  void lay_out(const Layout& layout);
  void place_at(char* base) { base_ = base; }
  /// For each new file at that address. Its windows are mapped, and its first `backed` bytes usable.
  void restart(FreeSpace& space, uint64_t backed);

  /// Makes a range usable, or says that there is no memory for it.
  bool back(uint64_t offset, uint64_t size, Need need = Need::kEssential);
  /// The same for element `index` of a part, when all earlier ones are backed.
  bool back_element(Part part, uint32_t index, uint64_t element_size);
  /// Backs the first `size` bytes of a part, or as many as it can, so that back() makes no system call for
  /// them. Returns how many.
  uint64_t prepare(Part part, uint64_t size);

  /// What back() will accept of a part.
  Range window(Part part) const { return {at(part).begin, at(part).limit.load()}; }
  /// What is mapped of a part, less any single sub-buffers that have been unmapped.
  Range mapped(Part part) const { return {at(part).begin, at(part).mapped_end}; }

  /// Has back() refuse all that lies beyond the first `size` bytes of a part, and waits for calls that began
  /// earlier. The catalogue, the threads and the states keep what they have used, which a fork child may
  /// need. One thread at a time may call these two.
  void narrow(Part part, uint64_t size);
  /// Returns what is mapped of the part beyond both its window and its first `in_use` bytes, for the caller
  /// to unmap.
  Range give_up_tail(Part part, uint64_t in_use);

 private:
  // All accesses are sequentially consistent: back() raises `calls_` and then reads `limit`, and narrow()
  // does the reverse, so one of them sees the other.
  struct Window {
    uint64_t begin = 0;
    uint64_t mapped_end = 0;
    std::atomic<uint64_t> limit;
    std::atomic<uint64_t> opened_end;
    std::atomic<uint64_t> used_end;
    std::atomic<uint64_t> prepared_end;
  };

  Window& at(Part part) { return windows_[static_cast<size_t>(part)]; }
  const Window& at(Part part) const { return windows_[static_cast<size_t>(part)]; }
  bool open_and_populate(Window& window, uint64_t offset, uint64_t size, Need need);

  char* base_ = nullptr;
  FreeSpace* space_ = nullptr;
  std::atomic<uint32_t> calls_;  // Of back(), in progress.
  uint32_t abandoned_calls_ = 0;
  std::array<Window, kPartCount> windows_{};
};

}  // namespace shmtrace::shm
