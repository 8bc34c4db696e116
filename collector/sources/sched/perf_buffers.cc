// Reads the kernel's perf ring buffers, of which there is one for each processor.
#include "collector/sources/sched/perf_buffers.h"

#include <linux/perf_event.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>
#include <stdexcept>

#include "shm/clock.h"
#include "shm/ring.h"
#include "shm/system.h"

namespace shmtrace::collector {
namespace {

constexpr uint64_t kAllPerfBuffers = uint64_t{32} << 20;
constexpr uint64_t kLargestPerfBuffer = uint64_t{4} << 20;
// What kernel.perf_event_mlock_kb allows an ordinary user by default, for each processor that is online.
constexpr uint64_t kUsualPerfBuffer = uint64_t{512} << 10;

// The end of every record: the thread that was running, and the time.
struct PerfTrailer {
  int32_t pid;
  int32_t tid;
  uint64_t time;
};

// What follows the header of a PERF_RECORD_FORK.
struct PerfFork {
  int32_t pid;
  int32_t parent_pid;
  int32_t tid;
  int32_t parent_tid;
};

// What follows the header of a PERF_RECORD_COMM. A name of up to seven characters takes only half its room.
struct PerfComm {
  int32_t pid;
  int32_t tid;
  std::array<char, 16> name;
};

}  // namespace

class PerfBuffers::Buffer {
 public:
  Buffer(int event, uint64_t size)
      : size_(size),
        base_(shm::map_memory(nullptr, shm::page_size() + size, PROT_READ | PROT_WRITE, MAP_SHARED, event)) {}
  ~Buffer() {
    if (is_mapped()) munmap(base_, shm::page_size() + size_);
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  bool is_mapped() const { return base_ != nullptr; }

  void take(std::vector<PerfRecord>& records, std::vector<trace::Gap>& gaps, bool last) {
    auto& page = *reinterpret_cast<perf_event_mmap_page*>(base_);
    // Pairs with the kernel's barrier between writing a record and moving the head.
    const uint64_t head = __atomic_load_n(&page.data_head, __ATOMIC_ACQUIRE);
    // The kernel reports a loss with the next record that fits, and there may be none.
    const bool was_full = size_ - (head - page.data_tail) < kLargestRecord;
    for (uint64_t at = page.data_tail; at < head;) {
      const auto header = read<perf_event_header>(at);
      const auto trailer = read<PerfTrailer>(at + header.size - sizeof(PerfTrailer));
      if (header.type == PERF_RECORD_LOST)
        gaps.push_back({{}, std::min(time_, trailer.time), trailer.time, read<uint64_t>(at + 16), kCause});
      // A thread that is being reaped no longer has ids.
      if (const auto record = decode(header, at + sizeof header, trailer);
          record && record->pid > 0 && record->tid > 0)
        records.push_back(*record);
      time_ = trailer.time;
      loss_unreported_ = false;
      at += header.size;
    }
    // Release; pairs with the kernel's read of the tail, after which it may overwrite what has been read.
    __atomic_store_n(&page.data_tail, head, __ATOMIC_RELEASE);
    loss_unreported_ |= was_full;
    if (last && std::exchange(loss_unreported_, false))
      gaps.push_back({{}, time_, shm::monotonic_ns(), 1, kCause});
  }

 private:
  static constexpr uint64_t kLargestRecord = 96;
  static constexpr const char* kCause = shm::name_of(shm::LossCause::kSched);

  std::optional<PerfRecord> decode(const perf_event_header& header, uint64_t body,
                                   const PerfTrailer& trailer) const {
    using enum PerfRecord::Kind;
    if (header.type == PERF_RECORD_FORK) {
      const auto fork = read<PerfFork>(body);
      return {{kFork, fork.pid, fork.tid, trailer.time, fork.parent_pid, fork.parent_tid}};
    }
    if (header.type == PERF_RECORD_COMM) {
      const auto comm = read<PerfComm>(body);
      const bool is_exec = (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0;
      return {{is_exec ? kExec : kRename, comm.pid, comm.tid, trailer.time, 0, 0, comm.name}};
    }
    if (header.type == PERF_RECORD_EXIT) return {{kExit, trailer.pid, trailer.tid, trailer.time}};
    if (header.type != PERF_RECORD_SWITCH) return std::nullopt;
    const PerfRecord::Kind state = (header.misc & PERF_RECORD_MISC_SWITCH_OUT) == 0           ? kRun
                                   : (header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0 ? kPreempt
                                                                                              : kSleep;
    return {{state, trailer.pid, trailer.tid, trailer.time}};
  }

  // Records are made of whole 8-byte words, and may wrap around between any two.
  template <class T>
  T read(uint64_t position) const {
    uint64_t words[sizeof(T) / 8];
    for (uint64_t& word : words)
      memcpy(&word, base_ + shm::page_size() + std::exchange(position, position + 8) % size_, sizeof word);
    return std::bit_cast<T>(words);
  }

  uint64_t size_;
  char* base_;
  uint64_t time_ = shm::monotonic_ns();
  bool loss_unreported_ = false;
};

// If each buffer took what it could get, the first would use up the allowance and leave the last with none.
PerfBuffers::PerfBuffers(const std::vector<int>& events) {
  const uint64_t share = std::bit_floor(kAllPerfBuffers / events.size());
  uint64_t size = geteuid() != 0 ? kUsualPerfBuffer : std::clamp(share, kUsualPerfBuffer, kLargestPerfBuffer);
  while (buffers_.size() < events.size()) {
    buffers_.push_back(std::make_unique<Buffer>(events[buffers_.size()], size));
    if (buffers_.back()->is_mapped()) continue;
    buffers_.clear();
    size /= 2;
    if (size < shm::page_size())
      throw std::runtime_error("the kernel has no locked memory left for its buffers; raise 'ulimit -l'");
  }
}

PerfBuffers::~PerfBuffers() = default;

std::vector<PerfRecord> PerfBuffers::take(std::vector<trace::Gap>& gaps, bool last) {
  const uint64_t begun = last ? UINT64_MAX : shm::monotonic_ns();
  std::vector<PerfRecord> records = std::exchange(held_back_, {});
  for (const auto& buffer : buffers_) buffer->take(records, gaps, last);
  std::ranges::stable_sort(records, {}, &PerfRecord::time);
  // A buffer that was read first may have gained records since, from before the newest in one that was read
  // later. So those that are newer than this call wait for the next.
  const auto newer = std::ranges::lower_bound(records, begun, {}, &PerfRecord::time);
  held_back_.assign(newer, records.end());
  records.erase(newer, records.end());
  return records;
}

}  // namespace shmtrace::collector
