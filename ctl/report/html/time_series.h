// Figures over time, in a fixed number of columns. The columns get twice as wide whenever the trace outgrows
// them.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/rows.h"

namespace shmtrace::ctl::html {

inline constexpr size_t kColumns = 128;

class TimeAxis {
 public:
  /// Takes the time of each of the program's events, in order.
  void advance(uint64_t time) {
    if (time >= limit_) [[unlikely]]
      widen(time);
    end_ = time;
  }

  uint64_t begin() const { return begin_; }
  uint64_t length() const { return since_begin(end_); }
  uint64_t since_begin(uint64_t time) const { return time - std::min(time, begin_); }
  /// A column is 2^shift() nanoseconds wide.
  unsigned shift() const { return shift_; }
  size_t column_of(uint64_t time) const {
    return std::min<size_t>(since_begin(time) >> shift_, kColumns - 1);
  }
  size_t columns_used() const { return column_of(end_) + 1; }

 private:
  void widen(uint64_t time);

  uint64_t begin_ = 0;
  uint64_t end_ = 0;
  uint64_t limit_ = 0;
  unsigned shift_ = 0;
};

/// The range and the last value of a counter in each column.
class ValueSeries {
 public:
  void add(const TimeAxis& axis, uint64_t time, double value);
  /// Adds `min`, `max` and `last`, each an array with null for a column that had no value.
  void add_to(base::Row& row, const TimeAxis& axis);
  double highest() const;

 private:
  struct Column {
    bool has_values = false;
    double min = 0;
    double max = 0;
    double last = 0;

    void add(const Column& later);
  };

  void catch_up(const TimeAxis& axis);

  std::array<Column, kColumns> columns_{};
  unsigned shift_ = 0;
};

/// Counts durations by the time of their ends, and by their bin. There are four bins for each power of two.
class LatencyMap {
 public:
  /// `room` is the number of bins that all maps together may still allocate. If it needs one more
  /// and there is no room, this map gives up all its counts, and its row has no charts.
  void add(const TimeAxis& axis, uint64_t time, uint64_t duration, size_t& room) {
    const size_t bin = bin_of(duration);
    if (bin - first_bin_ >= bins_.size() || bins_[bin - first_bin_] == nullptr || shift_ != axis.shift())
        [[unlikely]] {
      if (!prepare(axis, bin, room)) return;
    }
    ++(*bins_[bin - first_bin_])[axis.column_of(time)];
  }

  /// Adds `first_bin`, `histogram`, and for each column the bins of `p50`, `p99` and `max`, or 0. With
  /// `with_counts` it also adds `heat`: each bin's count in each column.
  void add_to(base::Row& row, const TimeAxis& axis, bool with_counts);

 private:
  using Counts = std::array<uint32_t, kColumns>;

  /// Bin N has the durations from 2^(N/4 - 1). Durations of 0 count as 1 ns.
  static size_t bin_of(uint64_t duration) {
    const int zeroes = std::countl_zero(duration | 1);
    const uint64_t mantissa = (duration | 1) << zeroes >> 54;  // From 512 to 1,023.
    return 4 * (64 - size_t(zeroes)) + size_t{mantissa >= 609} + size_t{mantissa >= 724} +
           size_t{mantissa >= 861};
  }
  bool prepare(const TimeAxis& axis, size_t bin, size_t& room);
  void catch_up(const TimeAxis& axis);
  uint64_t count(size_t index, size_t column) const {
    return bins_[index] != nullptr ? (*bins_[index])[column] : 0;
  }

  std::vector<std::unique_ptr<Counts>> bins_;
  size_t first_bin_ = 0;
  unsigned shift_ = 0;
  bool is_lost_ = false;
};

}  // namespace shmtrace::ctl::html
