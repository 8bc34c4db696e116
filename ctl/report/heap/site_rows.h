// The parts that the tables of report --malloc share: a site's row, its call stacks and a process's heading.
#pragma once

#include "base/rows.h"
#include "ctl/report/heap/heap_report.h"

namespace shmtrace::ctl {

inline constexpr size_t kUsualSites = 10;
inline constexpr size_t kUsualProcesses = 10;

/// Writes figures for people. An estimate has a `~` before it.
struct HeapStyle {
  bool is_estimate = false;
  bool is_change = false;  ///< The figure is signed, and always shown with its sign.

  std::string size(uint64_t bytes) const;
  std::string count(int64_t blocks) const;
};

/// Adds the keys that say whether figures are estimates, and on how many samples they rest.
void add_estimate(base::Row& row, uint64_t sample_bytes, const HeapRow& figures);
/// Adds a site's name and figures.
base::Row& add_site(base::Row& row, const ProcessHeap& heap, const HeapRow& site);

/// Objects with `frames`, and with the keys PREFIX_blocks and PREFIX_bytes.
std::vector<base::Row> stack_objects(const std::vector<LiveStack>& stacks, const std::string& prefix);
/// Shows the callers of the largest `stacks` below a row, in the columns PREFIX_blocks and PREFIX_bytes. A
/// last line has the rest of `whole`.
void show_stacks(base::Row& row, const std::vector<LiveStack>& stacks, trace::HeapAmount whole,
                 const std::string& prefix, HeapStyle style);

/// A line with the pid and the command.
std::string heading_of(const ProcessHeap& heap);
/// Lines that say why the figures are not exact. Empty if they are.
std::string caveats_of(const ProcessHeap& heap);

}  // namespace shmtrace::ctl
