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

uint64_t Histogram::percentile(Percentile share) const {
  const uint64_t rank = share.rank(count_);
  if (rank == count_) return max_;
  size_t bucket = first_;
  for (uint64_t seen = counts_[0]; seen < rank;) seen += counts_[++bucket - first_];
  return std::clamp(least_in(bucket) + (uint64_t{1} << shift_of(bucket)) / 2, min_, max_);
}

Histogram::Octaves Histogram::octaves() const {
  Octaves octaves{};
  for (size_t i = 0; i < counts_.size(); ++i) octaves[std::bit_width(least_in(first_ + i))] += counts_[i];
  return octaves;
}

}  // namespace shmtrace::trace
