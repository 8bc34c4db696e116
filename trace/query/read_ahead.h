// Decodes a trace on a second thread, so that reading and analysing each have a core.
#pragma once

#include <pthread.h>

#include <array>
#include <condition_variable>
#include <exception>
#include <memory>
#include <memory_resource>
#include <mutex>
#include <optional>

#include "trace/query/feed.h"

namespace shmtrace::trace {

/// Gives the records of a Feed that does not follow. From the first next() until stop(), the second thread
/// owns the feed: the caller may ask its reader only for what never changes, such as info(recording).
class ReadAhead {
 public:
  explicit ReadAhead(Feed& feed) : feed_(feed), source_(current_source()) {}
  ~ReadAhead() { stop(); }

  /// Whether this process may run on more than one CPU. If not, a second thread only adds work.
  static bool has_second_core();

  /// As Feed::next(), which includes what that throws.
  const Record* next() {
    if (next_ == end_ && !take_batch()) [[unlikely]]
      return nullptr;
    // The other core wrote the batch, so it is not in this one's cache.
    __builtin_prefetch(next_ + kPrefetchedItems);
    __builtin_prefetch(&next_[kPrefetchedItems].source);
    source_ = next_->source;
    return &next_++->record;
  }
  /// What the TraceReader's were for the current record.
  size_t part() const { return source_.part; }
  uint32_t recording() const { return source_.recording; }

  /// Ends the second thread. Any further records are decoded by next() itself.
  void stop();

 private:
  // A batch is large enough that waking the other thread costs little beside it.
  static constexpr size_t kBatchItems = 4096;
  static constexpr size_t kBatchValues = kBatchItems;
  static constexpr size_t kBatchTextBytes = size_t{64} << 10;
  static constexpr size_t kPrefetchedItems = 12;

  struct Source {
    uint32_t part = 0;
    uint32_t recording = 0;
  };
  struct Item {
    Record record;
    Source source;
  };
  struct Memory {
    std::array<Item, kBatchItems + kPrefetchedItems> items;
    std::array<shm::FieldValue, kBatchValues + shm::kMaxFields> values;
    std::pmr::monotonic_buffer_resource texts{kBatchTextBytes};  ///< The bytes of strings and arrays.
  };
  struct Batch {
    std::unique_ptr<Memory> memory;
    size_t count = 0;
    bool is_last = false;
    std::exception_ptr failure;  ///< Comes after the items.
  };

  bool take_batch();
  void start();
  void fill_batches();
  void fill(Batch& batch);
  Source current_source() const { return {uint32_t(feed_.reader().part()), feed_.reader().recording()}; }
  Batch& batch_of(size_t number) { return batches_[number % batches_.size()]; }

  Feed& feed_;
  std::array<Batch, 3> batches_;
  std::optional<pthread_t> thread_;

  // Batches are numbered from 0. The mutex guards these three.
  std::mutex mutex_;
  std::condition_variable changed_;
  size_t filled_ = 0;
  size_t returned_ = 0;  ///< Those that the caller has finished with.
  bool is_stopped_ = false;

  // The caller's place, in a cache line that the second thread does not read.
  alignas(64) const Item* next_ = nullptr;
  const Item* end_ = nullptr;
  Source source_;
  const Batch* current_ = nullptr;
};

}  // namespace shmtrace::trace
