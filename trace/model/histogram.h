// Percentiles of durations, in memory that does not grow with their number.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <vector>

namespace shmtrace::trace {

struct Percentile {
  static constexpr uint32_t kWhole = 1'000'000;

  uint32_t per_million = 0;  ///< 999,000 for the 99.9th.

  /// The place, from 1, of this percentile among `count` sorted values: the nearest rank.
  uint64_t rank(uint64_t count) const {
    return count / kWhole * per_million + (count % kWhole * per_million + kWhole - 1) / kWhole;
  }
};
inline constexpr Percentile kP50{500'000};
inline constexpr Percentile kP99{990'000};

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
  /// The least value that this share of all values do not exceed; 0 if there are none.
  uint64_t percentile(Percentile share) const;

  /// Counts of values by their number of bits: entry N has those from 2^(N-1) up to, but not including, 2^N.
  using Octaves = std::array<uint64_t, 65>;
  Octaves octaves() const;

 private:
  static constexpr unsigned kPrecision = 6;

  static size_t bucket_of(uint64_t value) {
    const auto shift = static_cast<unsigned>(std::bit_width((value >> kPrecision) | 1) - 1);
    return (size_t{shift} << kPrecision) + (value >> shift);
  }
  static unsigned shift_of(size_t bucket) { return unsigned(std::max<size_t>(bucket >> kPrecision, 1) - 1); }
  static uint64_t least_in(size_t bucket) {
    return (bucket - (size_t{shift_of(bucket)} << kPrecision)) << shift_of(bucket);
  }
  void widen(size_t bucket);

  std::vector<uint64_t> counts_;
  size_t first_ = 0;
  uint64_t count_ = 0;
  uint64_t min_ = UINT64_MAX;
  uint64_t max_ = 0;
};

}  // namespace shmtrace::trace
