// The range, the last value and the percentiles of a counter, whose values may be of any scalar type.
#pragma once

#include <map>
#include <optional>

#include "ctl/report/breakdown.h"

namespace shmtrace::ctl {

class CounterValues {
 public:
  struct Value {
    shm::FieldType type;
    uint64_t bits;

    /// A long double holds every 64-bit integer exactly.
    long double number() const;
    std::string text() const;
    base::Json json() const;
  };

  /// With `is_sample`, the value also counts for percentiles and the histogram.
  void add(Value value, bool is_sample);
  /// Adds `min`, `max` and `last`, and what the breakdown asks for.
  void add_to(base::Row& row, const Breakdown& breakdown) const;

 private:
  struct Bucket {
    uint64_t count = 0;
    std::optional<Value> least;
    std::optional<Value> greatest;

    void add(Value value, uint64_t times);
  };

  std::optional<Value> percentile(trace::Percentile share) const;
  void add_histogram(base::Row& row) const;

  Bucket all_;  ///< NaN is left out of this and of `buckets_`.
  std::optional<Value> last_;
  /// Samples, by the sign, the exponent and the first seven bits of the mantissa of each as a double. So the
  /// values in one bucket differ by less than 1%.
  std::map<int32_t, Bucket> buckets_;
};

}  // namespace shmtrace::ctl
