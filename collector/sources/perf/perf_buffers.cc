// Merges the processors' buffers by time, without copying their records.
#include "collector/sources/perf/perf_buffers.h"

#include <linux/perf_event.h>
#include <sys/mman.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

#include "shm/bytes.h"
#include "shm/clock.h"
#include "shm/system.h"

namespace shmtrace::collector {
namespace {

struct PerfStamp {
  int32_t pid;
  int32_t tid;
  uint64_t time;
};

}  // namespace

class PerfBuffers::Buffer {
 public:
  Buffer(int event, uint64_t size, uint64_t largest_record)
      : size_(size),
        largest_record_(largest_record),
        base_(shm::map_memory(nullptr, shm::page_size() + size, PROT_READ | PROT_WRITE, MAP_SHARED, event)) {}
  ~Buffer() {
    if (is_mapped()) munmap(base_, shm::page_size() + size_);
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  bool is_mapped() const { return base_ != nullptr; }
  const PerfRecord& record() const { return record_; }
  std::optional<uint64_t> full_since() const {
    return full_at_ == head_ ? std::optional(record_.previous_time) : std::nullopt;
  }

  /// Takes in what the kernel has written, and loads the first record. False if there is none.
  bool refresh() {
    // Pairs with the kernel's barrier between writing a record and moving the head.
    head_ = __atomic_load_n(&page().data_head, __ATOMIC_ACQUIRE);
    if (size_ - (head_ - tail_) < largest_record_) full_at_ = head_;
    return load();
  }

  /// Frees the current record, and loads the next.
  bool advance() {
    tail_ += record_size_;
    record_.previous_time = record_.time;
    // Release; pairs with the kernel's read of the tail, after which it may overwrite what has been read.
    __atomic_store_n(&page().data_tail, tail_, __ATOMIC_RELEASE);
    return load();
  }

 private:
  perf_event_mmap_page& page() const { return *reinterpret_cast<perf_event_mmap_page*>(base_); }

  // Records are made of whole 8-byte words, and may wrap around between any two.
  bool load() {
    if (tail_ == head_) return false;
    const std::string_view data(base_ + page().data_offset, size_);
    const uint64_t at = tail_ & (size_ - 1);
    const auto header = shm::get<perf_event_header>(&data[at]);
    std::string_view bytes = data.substr(at, header.size);
    if (bytes.size() < header.size)
      bytes = unwrapped_.assign(bytes).append(data.substr(0, header.size - bytes.size()));
    bytes.remove_prefix(sizeof header);
    const size_t body_size = bytes.size() - sizeof(PerfStamp);
    const bool is_sample = header.type == PERF_RECORD_SAMPLE;
    const auto stamp = shm::get<PerfStamp>(&bytes[is_sample ? 0 : body_size]);
    record_ = {header.type,
               header.misc,
               stamp.pid,
               stamp.tid,
               stamp.time,
               record_.previous_time,
               bytes.substr(is_sample ? sizeof stamp : 0, body_size)};
    record_size_ = header.size;
    return true;
  }

  uint64_t size_;
  uint64_t largest_record_;
  char* base_;
  uint64_t head_ = 0;
  uint64_t tail_ = 0;
  uint64_t full_at_ = UINT64_MAX;  // The head, when there last was no room.
  PerfRecord record_{.previous_time = shm::monotonic_ns(), .body = {}};
  uint64_t record_size_ = 0;
  std::string unwrapped_;
};

// If each buffer took what it could get, the first would use up the allowance and leave the last with none.
PerfBuffers::PerfBuffers(const std::vector<int>& events, PerfBufferSizes sizes) {
  constexpr uint64_t kFewestRecords = 3;
  for (uint64_t size = sizes.wanted; buffers_.size() < events.size();) {
    if (size < std::max(shm::page_size(), kFewestRecords * sizes.largest_record))
      throw std::runtime_error("the kernel has no locked memory left for its buffers; raise 'ulimit -l'");
    buffers_.push_back(std::make_unique<Buffer>(events[buffers_.size()], size, sizes.largest_record));
    if (buffers_.back()->is_mapped()) continue;
    buffers_.clear();
    size /= 2;
  }
}

PerfBuffers::~PerfBuffers() = default;

void PerfBuffers::take(uint64_t until, const Visit& visit) {
  const auto time_of = [](const Buffer* buffer) { return buffer->record().time; };
  std::vector<Buffer*> waiting;  // A heap, with the earliest record on top.
  for (const auto& buffer : buffers_) {
    if (buffer->refresh()) waiting.push_back(buffer.get());
  }
  std::ranges::make_heap(waiting, std::greater<>(), time_of);
  while (!waiting.empty() && time_of(waiting.front()) < until) {
    std::ranges::pop_heap(waiting, std::greater<>(), time_of);
    visit(waiting.back()->record());
    if (waiting.back()->advance()) {
      std::ranges::push_heap(waiting, std::greater<>(), time_of);
    } else {
      waiting.pop_back();
    }
  }
}

std::optional<uint64_t> PerfBuffers::full_since() const {
  std::optional<uint64_t> earliest;
  for (const auto& buffer : buffers_) {
    if (const auto since = buffer->full_since()) earliest = std::min(*since, earliest.value_or(*since));
  }
  return earliest;
}

}  // namespace shmtrace::collector
