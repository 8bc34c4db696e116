// Fills batches of records on one thread, and hands them to another.
#include "trace/query/read_ahead.h"

#include <sched.h>

#include <algorithm>

#include "base/quiet_thread.h"

namespace shmtrace::trace {
namespace {

// Points an event at copies of its values, since the reader reuses its own. Returns how much of `texts` it
// took.
size_t keep_values(Event& event, shm::FieldValue* copies, std::pmr::monotonic_buffer_resource& texts) {
  size_t taken = 0;
  for (shm::FieldValue* copy = copies; const shm::FieldValue& value : event.values) {
    // The extra byte gives an empty string an address, so that it is not taken for null.
    char* text = value.data != nullptr ? static_cast<char*>(texts.allocate(value.size + 1, 1)) : nullptr;
    if (text != nullptr) std::copy_n(value.data, value.size, text);
    taken += value.size;
    *copy++ = {value.bits, text, value.size, value.cut_from};
  }
  event.values = {copies, event.values.size()};
  return taken;
}

}  // namespace

bool ReadAhead::has_second_core() {
  cpu_set_t allowed;
  // It fails only on a machine with more CPUs than the set has room for.
  return sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) > 1;
}

void ReadAhead::start() {
  constexpr size_t kStackSize = size_t{2} << 20;  // libdw keeps large tables on the stack.
  const auto run = [](void* self) -> void* { return static_cast<ReadAhead*>(self)->fill_batches(), nullptr; };
  thread_ = base::start_quiet_thread(kStackSize, run, this);
  if (!thread_) is_stopped_ = true;
}

void ReadAhead::stop() {
  if (!thread_) return;
  std::unique_lock lock(mutex_);
  is_stopped_ = true;
  lock.unlock();
  changed_.notify_one();
  pthread_join(*thread_, nullptr);
  thread_.reset();
}

bool ReadAhead::take_batch() {
  if (current_ == nullptr) start();
  do {
    if (current_ != nullptr && current_->is_last) {
      stop();
      // A comparison of many runs keeps all their readers.
      next_ = end_ = nullptr;
      for (Batch& batch : batches_) batch.memory.reset();
      if (current_->failure != nullptr) std::rethrow_exception(current_->failure);
      return false;
    }
    std::unique_lock lock(mutex_);
    if (current_ != nullptr) ++returned_;
    changed_.notify_one();
    if (is_stopped_ && filled_ == returned_) fill(batch_of(filled_++));
    changed_.wait(lock, [&] { return filled_ != returned_; });
    current_ = &batch_of(returned_);
  } while (current_->count == 0);
  next_ = current_->memory->items.data();
  end_ = next_ + current_->count;
  return true;
}

void ReadAhead::fill_batches() {
  for (bool is_last = false; !is_last;) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_stopped_ || filled_ - returned_ < batches_.size(); });
    if (is_stopped_) return;
    Batch& batch = batch_of(filled_);
    lock.unlock();
    fill(batch);
    is_last = batch.is_last;
    lock.lock();
    ++filled_;
    changed_.notify_one();
  }
}

void ReadAhead::fill(Batch& batch) {
  size_t count = 0;
  try {
    if (batch.memory == nullptr) batch.memory = std::make_unique<Memory>();
    Memory& memory = *batch.memory;
    memory.texts.release();
    Source source = current_source();
    for (size_t values = 0, text_bytes = 0;
         count < kBatchItems && values < kBatchValues && text_bytes < kBatchTextBytes; ++count) {
      Item& item = memory.items[count];
      if (!feed_.next_into(item.record, &memory.values[values])) {
        const Record* record = feed_.next();
        batch.is_last = record == nullptr;
        if (batch.is_last) break;
        item.record = *record;
        source = current_source();
        if (auto* event = std::get_if<Event>(&item.record))
          text_bytes += keep_values(*event, &memory.values[values], memory.texts);
      }
      item.source = source;
      if (const auto* event = std::get_if<Event>(&item.record)) values += event->values.size();
    }
  } catch (...) {
    batch.is_last = true;
    batch.failure = std::current_exception();
  }
  batch.count = count;
}

}  // namespace shmtrace::trace
