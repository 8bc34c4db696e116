// The plain form of report --malloc: each process's leaks, its peak heap and its busiest sites.
#include <fmt/core.h>

#include <algorithm>

#include "ctl/report/analysis.h"
#include "ctl/report/heap/heap_tables.h"
#include "ctl/report/heap/site_rows.h"

namespace shmtrace::ctl {
namespace {

using SiteFigure = uint64_t (*)(const HeapRow&);

uint64_t leaked_bytes_of(const HeapRow& site) { return site.leaked.bytes; }

std::vector<const HeapRow*> largest_sites(const ProcessHeap& heap, SiteFigure figure) {
  std::vector<const HeapRow*> sites;
  sites.reserve(heap.sites.size());
  for (const auto& [site, row] : heap.sites) sites.push_back(&row);
  std::ranges::stable_sort(sites, std::greater<>(), [&](const HeapRow* site) {
    return std::tuple(figure(*site), site->leaked.blocks(), site->allocated.bytes);
  });
  return sites;
}

/// Adds a table of the sites whose `figure` is not 0, largest first.
void show_sites(Rows& rows, const ProcessHeap& heap, const std::string& title, SiteFigure figure) {
  Rows::Section& section = rows.section({{"LEAKED", "leaked_bytes", Unit::kSize},
                                         {"BLOCKS", "leaked_blocks", Unit::kCount},
                                         {"AT PEAK", "peak_bytes", Unit::kSize},
                                         {"CALLS", "calls", Unit::kCount},
                                         {"ALLOCATED", "allocated_bytes", Unit::kSize},
                                         {title, "name"}},
                                        Rows::Use::kTextOnly);
  const bool of_leaks = figure == leaked_bytes_of;
  std::vector<const HeapRow*> sites = largest_sites(heap, figure);
  std::erase_if(sites, [&](const HeapRow* site) {
    return figure(*site) == 0 && (!of_leaks || site->leaked.blocks() == 0);
  });
  for (const HeapRow* site : section.first(sites, kUsualSites)) {
    Row& row = add_site(section.row(), heap, *site);
    if (of_leaks) show_stacks(row, site->leak_stacks, site->leaked, "leaked", {heap.is_estimate()});
  }
}

void show_process(Rows& rows, const ProcessHeap& heap) {
  constexpr const char* kFates[] = {" (not yet freed: it was still running)", "",
                                    " (not yet freed: it was killed)", " (it went on to exec)"};
  const HeapRow& total = heap.total;
  const HeapStyle style{heap.is_estimate()};
  const auto counted = [&](const trace::HeapAmount& amount, const char* what) {
    return fmt::format("{} {}{}", style.count(amount.blocks()), what, amount.blocks() == 1 ? "" : "s");
  };
  std::string text = heading_of(heap);
  text += fmt::format("{} of {}, peak heap {}, leaked {} in {}{}\n", counted(total.allocated, "allocation"),
                      style.size(total.allocated.bytes), style.size(total.peak_bytes),
                      style.size(total.leaked.bytes), counted(total.leaked, "block"),
                      kFates[size_t(heap.process.fate)]);
  if (total.live.bytes != total.leaked.bytes && heap.process.fate != trace::Image::Fate::kReplaced)
    text += fmt::format("libc and libstdc++ keep {} more for themselves\n",
                        style.size(total.live.bytes - total.leaked.bytes));
  rows.paragraph(text + caveats_of(heap));
  show_sites(rows, heap, "LEAKS", leaked_bytes_of);
  show_sites(rows, heap, "LARGEST AT THE PEAK", [](const HeapRow& site) { return site.peak_bytes; });
  show_sites(rows, heap, "BUSIEST", [](const HeapRow& site) { return uint64_t(site.allocated.blocks()); });
}

}  // namespace

void write_leaks(Rows& rows, const std::vector<ProcessHeap>& heaps) {
  for (const ProcessHeap& heap : heaps) {
    Rows::Section& section = rows.section({}, Rows::Use::kJsonOnly);
    const std::vector<const HeapRow*> sites = largest_sites(heap, leaked_bytes_of);
    for (const HeapRow* site : section.first(sites)) add_site(section.row(), heap, *site);
  }
  const size_t detailed = std::min(heaps.size(), kUsualProcesses);
  for (const ProcessHeap& heap : std::span(heaps).first(detailed)) show_process(rows, heap);
  Rows::Section& rest = rows.section({{"PID", "pid", Unit::kNumber},
                                      {"LEAKED", "leaked_bytes", Unit::kSize},
                                      {"PEAK", "peak_bytes", Unit::kSize},
                                      {"CALLS", "calls", Unit::kCount},
                                      {"OTHER PROCESSES (--pid shows one)", "process"}},
                                     Rows::Use::kTextOnly);
  for (const ProcessHeap& heap : std::span(heaps).subspan(detailed)) {
    const HeapStyle style{heap.is_estimate()};
    Row& row = rest.row().show("pid", heap.pid).show("process", heap.process.name);
    row.show("calls", style.count(heap.total.allocated.blocks()));
    row.show("leaked_bytes", style.size(heap.total.leaked.bytes));
    row.show("peak_bytes", style.size(heap.total.peak_bytes));
  }
}

}  // namespace shmtrace::ctl
