#include <algorithm>

#include "base/table.h"
#include "base/units.h"
#include "ctl/commands/common.h"
#include "ctl/commands/resource_reports.h"
#include "ctl/print/stack_format.h"
#include "ctl/report/heap_report.h"
#include "trace/query/resources.h"

namespace shmtrace::ctl {
namespace {

using base::format_count;
using base::format_size;
using base::Table;

constexpr size_t kUsualSites = 10;
constexpr size_t kUsualProcesses = 10;
constexpr size_t kShownStacks = 3;
constexpr size_t kShownCallers = 6;

struct HeapRow : HeapFigures {
  Site site;
  uint64_t leaked_blocks = 0;
  uint64_t leaked_bytes = 0;
  std::span<const LiveStack> stacks;  ///< Of the leaked blocks.

  void add(const HeapFigures& more, bool leaks) {
    calls += more.calls;
    bytes += more.bytes;
    live_blocks += more.live_blocks;
    live_bytes += more.live_bytes;
    peak_bytes += more.peak_bytes;
    leaked_blocks += leaks ? more.live_blocks : 0;
    leaked_bytes += leaks ? more.live_bytes : 0;
  }
};

struct ProcessHeap {
  int32_t pid;
  trace::Roster::Process process;
  bool doubtful;
  HeapRow total{};
  std::vector<HeapRow> rows{};

  template <class Figure>
  void sort_by(Figure figure) {
    std::sort(rows.begin(), rows.end(), [&](const HeapRow& a, const HeapRow& b) {
      return std::tie(b.*figure, b.leaked_blocks, b.bytes, a.site) <
             std::tie(a.*figure, a.leaked_blocks, a.bytes, b.site);
    });
  }
};

ProcessHeap summarise(HeapReport& report, trace::ProcessKey key, const Heap& heap, bool partial) {
  const trace::Roster::Process& process = report.roster.process(key);
  ProcessHeap result{
      key.first, process,
      partial || process.frees_missed || report.lost.contains(key) || heap.unseen_releases() != 0};
  std::map<Site, HeapRow> by_place;
  for (const auto& [site, figures] : heap.sites()) {
    const bool leaks = !site->kept_by_runtime && process.fate != trace::Roster::Fate::kReplaced;
    HeapRow& row = by_place[{site->function, site->file, site->line}];
    row.add(figures, leaks);
    if (leaks) row.stacks = figures.stacks;
    result.total.add(figures, leaks);
  }
  for (auto& [site, row] : by_place) result.rows.emplace_back(std::move(row)).site = site;
  result.sort_by(&HeapRow::leaked_bytes);
  return result;
}

std::string as_json(const ProcessHeap& heap, size_t most) {
  std::string out;
  for (const HeapRow& row : std::span(heap.rows).first(std::min(most, heap.rows.size()))) {
    base::JsonLine line(out);
    row.site.add_to(line);
    line.add("pid", heap.pid)
        .add("process", heap.process.name)
        .add("leaked_blocks", row.leaked_blocks)
        .add("leaked_bytes", row.leaked_bytes);
    line.add("kept_blocks", row.live_blocks - row.leaked_blocks)
        .add("kept_bytes", row.live_bytes - row.leaked_bytes);
    line.add("calls", row.calls)
        .add("allocated_bytes", row.bytes)
        .add("peak_bytes", row.peak_bytes)
        .add("process_peak_bytes", heap.total.peak_bytes);
    line.add("incomplete", heap.doubtful);
    line.add_objects("stacks", row.stacks, [](base::JsonLine& object, const LiveStack& stack) {
      object.add("leaked_blocks", stack.blocks).add("leaked_bytes", stack.bytes);
      append_stack_json(object.key("frames"), stack.frames);
    });
    line.end();
  }
  return out;
}

/// A line for each of the program's own frames beyond the site.
std::vector<std::string> callers_of(const LiveStack& stack) {
  std::vector<std::string> lines;
  for (size_t i = 1; i < stack.frames.size(); ++i) {
    const trace::FunctionInfo* frame = stack.frames[i];
    if (is_own_frame(frame)) lines.push_back(Site{frame->name, frame->file, frame->line}.text());
  }
  if (lines.size() > kShownCallers + 1) {
    lines[kShownCallers] = "(" + format_count(lines.size() - kShownCallers) + " more callers)";
    lines.resize(kShownCallers + 1);
  }
  return lines;
}

void add_stacks(Table& table, const HeapRow& row) {
  if (row.stacks.size() == 1 && callers_of(row.stacks[0]).empty()) return;
  const auto add_figures = [&](uint64_t bytes, uint64_t blocks, const std::string& text) {
    table.add_row({format_size(bytes), format_count(blocks), "", "", "", "  " + text});
  };
  uint64_t other_bytes = row.leaked_bytes;
  uint64_t other_blocks = row.leaked_blocks;
  for (const LiveStack& stack : row.stacks.first(std::min(row.stacks.size(), kShownStacks))) {
    const std::vector<std::string> callers = callers_of(stack);
    add_figures(stack.bytes, stack.blocks,
                callers.empty() ? "(no caller in the program)" : "from " + callers[0]);
    for (size_t i = 1; i < callers.size(); ++i) table.add_row({"", "", "", "", "", "       " + callers[i]});
    other_bytes -= stack.bytes;
    other_blocks -= stack.blocks;
  }
  if (other_blocks != 0) add_figures(other_bytes, other_blocks, "(other call stacks)");
}

template <class Figure>
std::string section(ProcessHeap& heap, const std::string& title, Figure figure, size_t most) {
  heap.sort_by(figure);
  Table table({{"LEAKED", Table::kRight},
               {"BLOCKS", Table::kRight},
               {"AT PEAK", Table::kRight},
               {"CALLS", Table::kRight},
               {"ALLOCATED", Table::kRight},
               {title}});
  const bool of_leaks = static_cast<uint64_t HeapRow::*>(figure) == &HeapRow::leaked_bytes;
  size_t count = 0;
  for (const HeapRow& row : heap.rows) {
    const bool is_empty_leak = of_leaks && row.leaked_blocks != 0;
    if ((row.*figure == 0 && !is_empty_leak) || ++count > most) continue;
    table.add_row({format_size(row.leaked_bytes), format_count(row.leaked_blocks),
                   format_size(row.peak_bytes), format_count(row.calls), format_size(row.bytes),
                   row.site.text()});
    if (of_leaks) add_stacks(table, row);
  }
  if (count > most) table.add_row({"", "", "", "", "", "(" + format_count(count - most) + " more)"});
  return table.empty() ? "" : "\n" + table.text();
}

std::string as_text(ProcessHeap& heap, size_t most) {
  constexpr size_t kLongestCommand = 100;
  constexpr const char* kFates[] = {" (not yet freed: it was still running)", "",
                                    " (not yet freed: it was killed)", " (it went on to exec)"};
  const HeapRow& total = heap.total;
  const std::string& command = heap.process.command_line;
  std::string out = "process " + std::to_string(heap.pid) + ": " +
                    base::escape_text(command.substr(0, kLongestCommand)) +
                    (command.size() > kLongestCommand ? "...\n" : "\n");
  out += count_of(total.calls, "allocation", "allocations") + " of " + format_size(total.bytes) +
         ", peak heap " + format_size(total.peak_bytes) + ", leaked " + format_size(total.leaked_bytes) +
         " in " + count_of(total.leaked_blocks, "block", "blocks") + kFates[size_t(heap.process.fate)] + "\n";
  if (total.live_bytes != total.leaked_bytes && heap.process.fate != trace::Roster::Fate::kReplaced)
    out += "libc and libstdc++ keep " + format_size(total.live_bytes - total.leaked_bytes) +
           " more for themselves\n";
  if (heap.doubtful) out += "some of its events are missing, so its leaks may be false\n";
  out += section(heap, "LEAKS", &HeapRow::leaked_bytes, most);
  out += section(heap, "LARGEST AT THE PEAK", &HeapRow::peak_bytes, most);
  return out + section(heap, "BUSIEST", &HeapRow::calls, most);
}

void warn_of_doubts(const HeapReport& report, const std::vector<ProcessHeap>& heaps, bool partial) {
  uint64_t lost = 0;
  for (const auto& [process, count] : report.lost) lost += count;
  // How many a missing chunk held is not known.
  const std::string how_many = lost != 0 ? " (" + count_of(lost, "event", "events") + " lost)" : "";
  if (!report.lost.empty()) log_warning("the trace has gaps" + how_many + ", so its leaks may be false");
  if (partial) log_warning("the selection may leave out releases, so the leaks may be false");
  if (report.roster.any(&trace::Roster::Process::allocations_filtered))
    log_warning(
        "allocations were recorded with --filter or --sample, so the figures cover only some of them");
  if (report.roster.any(&trace::Roster::Process::frees_missed)) {
    log_warning("malloc:free was off or filtered for part of the time, so the leaks may be false");
  } else if (report.lost.empty() && !partial &&
             std::any_of(heaps.begin(), heaps.end(), [](const ProcessHeap& heap) { return heap.doubtful; })) {
    log_warning(
        "some blocks were released behind the preload's back, as by sdallocx or an RTLD_DEEPBIND plugin, so "
        "the leaks may be false");
  }
}

}  // namespace

int report_malloc(const ResourceRequest& request) {
  const trace::Selection& selection = request.selection;
  trace::SelectedReader reader(selection);
  HeapReport report(reader);
  const bool partial = !selection.patterns.empty() || !selection.tids.empty() || !selection.to.empty() ||
                       !selection.filter.empty() || selection.min_duration != 0;
  std::vector<ProcessHeap> heaps;
  heaps.reserve(report.heaps.size());
  for (const auto& [key, heap] : report.heaps) heaps.push_back(summarise(report, key, heap, partial));
  std::stable_sort(heaps.begin(), heaps.end(), [](const ProcessHeap& a, const ProcessHeap& b) {
    return a.total.peak_bytes > b.total.peak_bytes;
  });

  Table rest({{"PID", Table::kRight},
              {"LEAKED", Table::kRight},
              {"PEAK", Table::kRight},
              {"CALLS", Table::kRight},
              {"OTHER PROCESSES (--pid shows one)"}});
  for (size_t i = 0; i < heaps.size(); ++i) {
    const HeapRow& total = heaps[i].total;
    if (request.json) {
      write_output(as_json(heaps[i], request.top));
    } else if (i < kUsualProcesses) {
      write_output((i == 0 ? "" : "\n") + as_text(heaps[i], request.rows(kUsualSites)));
    } else {
      rest.add_row({std::to_string(heaps[i].pid), format_size(total.leaked_bytes),
                    format_size(total.peak_bytes), format_count(total.calls), heaps[i].process.name});
    }
  }
  if (!rest.empty()) write_output("\n" + rest.text());
  warn_of_doubts(report, heaps, partial);
  const int status = reader.finish();
  if (heaps.empty()) trace::explain_absence(trace::Resource::kAllocations, reader);
  return status;
}

}  // namespace shmtrace::ctl
