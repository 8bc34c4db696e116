// The three forms of report --malloc. Each takes HeapReport::heaps().
#pragma once

#include "base/rows.h"
#include "ctl/report/heap/heap_report.h"

namespace shmtrace::ctl {

/// Each process's leaks, its peak and its busiest sites.
void write_leaks(base::Rows& rows, const std::vector<ProcessHeap>& heaps);

/// The part of a selection over which --growth is measured.
struct SecondHalf {
  uint64_t begin = 0;
  uint64_t end = 0;
};
/// Reads the traces once.
SecondHalf second_half_of(const trace::Selection& selection);

/// The sites by how much they grew.
void write_growth(base::Rows& rows, const std::vector<ProcessHeap>& heaps, SecondHalf half);

/// The functions by how much their figures differ between two runs.
void write_heap_diff(base::Rows& rows, const std::vector<ProcessHeap>& before,
                     const std::vector<ProcessHeap>& after, bool of_growth);

}  // namespace shmtrace::ctl
