// Percentiles of durations, in memory that does not grow with their number.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace shmtrace::trace {

/// Exact up to 127; above that, each power of two has 64 buckets, so a percentile is within 1%.
class Histogram {
 public:
  void add(uint64_t value) {
    const size_t bucket = bucket_of(value);
    if (bucket - first_ >= counts_.size()) [[unlikely]]
      widen(bucket);
    ++counts_[bucket - first_];
    ++count_;
    min_ = std::min(min_, value);
    max_ = std::max(max_, value);
  }

  uint64_t max() const { return max_; }
  /// The least value that `percent` of all values do not exceed; 0 if there are none.
  uint64_t percentile(unsigned percent) const;

 private:
  static constexpr unsigned kPrecision = 6;

  static size_t bucket_of(uint64_t value) {
    const auto shift = static_cast<unsigned>(std::bit_width((value >> kPrecision) | 1) - 1);
    return (size_t{shift} << kPrecision) + (value >> shift);
  }
  void widen(size_t bucket);

  std::vector<uint64_t> counts_;
  size_t first_ = 0;
  uint64_t count_ = 0;
  uint64_t min_ = UINT64_MAX;
  uint64_t max_ = 0;
};

}  // namespace shmtrace::trace
