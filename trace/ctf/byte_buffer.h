// A growing buffer of bytes that are not cleared.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>

namespace shmtrace::trace {

/// Memory that grows without being cleared, so that room which is never used costs nothing.
class ByteBuffer {
 public:
  char* data() { return bytes_.get(); }
  const char* data() const { return bytes_.get(); }
  size_t capacity() const { return capacity_; }

  /// Makes capacity() at least `size`, and preserves the first `keep` bytes.
  void reserve(size_t size, size_t keep) {
    if (size <= capacity_) return;
    const size_t capacity = std::max(size, 2 * capacity_);
    auto larger = std::make_unique_for_overwrite<char[]>(capacity);
    if (keep != 0) std::memcpy(larger.get(), bytes_.get(), keep);
    bytes_ = std::move(larger);
    capacity_ = capacity;
  }

 private:
  std::unique_ptr<char[]> bytes_;
  size_t capacity_ = 0;
};

}  // namespace shmtrace::trace
