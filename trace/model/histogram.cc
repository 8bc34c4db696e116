// Grows a histogram's buckets, and reads percentiles from them.
#include "trace/model/histogram.h"

namespace shmtrace::trace {

void Histogram::widen(size_t bucket) {
  if (counts_.empty()) first_ = bucket;
  if (bucket < first_) {
    counts_.insert(counts_.begin(), first_ - bucket, 0);
    first_ = bucket;
  } else {
    counts_.resize(bucket - first_ + 1);
  }
}

uint64_t Histogram::percentile(unsigned percent) const {
  const uint64_t rank = (count_ * percent + 99) / 100;
  if (rank == count_) return max_;
  size_t bucket = first_;
  for (uint64_t seen = counts_[0]; seen < rank;) seen += counts_[++bucket - first_];
  const size_t shift = std::max<size_t>(bucket >> kPrecision, 1) - 1;
  const uint64_t least = uint64_t{bucket - (shift << kPrecision)} << shift;
  return std::clamp(least + (uint64_t{1} << shift) / 2, min_, max_);
}

}  // namespace shmtrace::trace
