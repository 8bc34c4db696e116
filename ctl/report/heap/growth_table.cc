// report --malloc --growth: how each site's live bytes changed over the second half of the selection. The
// first half gives caches and pools the time to fill.
#include <fmt/core.h>

#include <algorithm>

#include "ctl/report/analysis.h"
#include "ctl/report/heap/heap_tables.h"
#include "ctl/report/heap/site_rows.h"
#include "trace/query/moment.h"

namespace shmtrace::ctl {
namespace {

struct GrowingSite {
  const ProcessHeap* heap;
  const HeapRow* site;
};

/// Largest growth first.
std::vector<GrowingSite> sites_by_growth(std::span<const ProcessHeap> heaps) {
  std::vector<GrowingSite> sites;
  for (const ProcessHeap& heap : heaps) {
    for (const auto& [site, row] : heap.sites) sites.push_back({&heap, &row});
  }
  std::ranges::stable_sort(sites, std::greater<>(), [](const GrowingSite& each) {
    return std::pair(int64_t(each.site->growth().bytes), each.site->live.bytes);
  });
  return sites;
}

void add_growth(Row& row, const ProcessHeap& heap, const HeapRow& site, SecondHalf half) {
  const trace::HeapAmount growth = site.growth();
  add_site(row, heap, site).add("growth_bytes", int64_t(growth.bytes)).add("growth_blocks", growth.blocks());
  row.add("growth_ns", half.end - half.begin);
  row.add("middle_bytes", site.at_middle.bytes).add("live_bytes", site.live.bytes);
  row.add("growth_stacks", stack_objects(site.growth_stacks, "growth"));

  const HeapStyle style{heap.is_estimate()};
  const HeapStyle change{heap.is_estimate(), true};
  row.show("growth_bytes", change.size(growth.bytes)).show("growth_blocks", change.count(growth.blocks()));
  row.show("middle_bytes", style.size(site.at_middle.bytes)).show("live_bytes", style.size(site.live.bytes));
  if (int64_t(growth.bytes) > 0) show_stacks(row, site.growth_stacks, growth, "growth", change);
}

void show_growth(Rows& rows, const ProcessHeap& heap, SecondHalf half) {
  const HeapStyle style{heap.is_estimate()};
  const HeapStyle change{heap.is_estimate(), true};
  std::string text = heading_of(heap);
  text += fmt::format("heap {} over the last {}, from {} to {}\n", change.size(heap.total.growth().bytes),
                      base::format_duration(half.end - half.begin), style.size(heap.total.at_middle.bytes),
                      style.size(heap.total.live.bytes));
  if (heap.late_releases != 0) {
    text += fmt::format(
        "it also freed {} from outside the selection, so some growth may only have replaced older memory\n",
        count_of(heap.late_releases, "block", "blocks"));
  }
  rows.paragraph(text + caveats_of(heap));

  Rows::Section& section = rows.section({{"GROWTH", "growth_bytes", Unit::kSize},
                                         {"BLOCKS", "growth_blocks", Unit::kCount},
                                         {"HALFWAY", "middle_bytes", Unit::kSize},
                                         {"AT THE END", "live_bytes", Unit::kSize},
                                         {"SITE", "name"}},
                                        Rows::Use::kTextOnly);
  std::vector<GrowingSite> sites = sites_by_growth({&heap, 1});
  std::erase_if(sites, [](const GrowingSite& each) {
    return each.site->live.bytes == 0 && each.site->at_middle.bytes == 0;
  });
  for (const GrowingSite& each : section.first(sites, kUsualSites))
    add_growth(section.row(), heap, *each.site, half);
}

}  // namespace

SecondHalf second_half_of(const trace::Selection& selection) {
  trace::SelectedReader reader(selection);
  uint64_t first = UINT64_MAX;
  uint64_t last = 0;
  while (const trace::Record* record = reader.next()) {
    const auto* event = std::get_if<trace::Event>(record);
    if (event == nullptr || reader.is_context()) continue;
    // A note may be dated long before the recording began.
    if (!trace::is_note(*event->type)) first = std::min(first, event->time);
    last = std::max(last, event->time);
  }
  if (first > last) return {};
  // A window counts in full, even if nothing happened at its edges.
  const std::unique_ptr<trace::TraceReader> whole = reader.unselected();
  if (!selection.from.empty())
    first =
        std::min(first, std::max(trace::parse_moment("--from", selection.from, *whole), whole->begin_time()));
  if (!selection.to.empty())
    last = std::max(last, std::min(trace::parse_moment("--to", selection.to, *whole), whole->end_time()));
  return {first + (last - first) / 2, last};
}

void write_growth(Rows& rows, const std::vector<ProcessHeap>& heaps, SecondHalf half) {
  Rows::Section& section = rows.section({}, Rows::Use::kJsonOnly);
  const std::vector<GrowingSite> sites = sites_by_growth(heaps);
  for (const GrowingSite& each : section.first(sites))
    add_growth(section.row(), *each.heap, *each.site, half);

  std::vector<const ProcessHeap*> processes;
  processes.reserve(heaps.size());
  for (const ProcessHeap& heap : heaps) processes.push_back(&heap);
  std::ranges::stable_sort(processes, std::greater<>(),
                           [](const ProcessHeap* heap) { return int64_t(heap->total.growth().bytes); });
  const size_t shown = std::min(processes.size(), kUsualProcesses);
  for (const ProcessHeap* heap : std::span(processes).first(shown)) show_growth(rows, *heap, half);
  if (shown == processes.size()) return;
  rows.paragraph(fmt::format("{} grew no more than these; --pid shows one\n",
                             count_of(processes.size() - shown, "other process", "other processes")));
}

}  // namespace shmtrace::ctl
