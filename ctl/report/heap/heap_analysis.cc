// report --malloc: each process's leaks, its peak heap and its busiest sites.
#include <fmt/core.h>

#include <algorithm>

#include "base/escape.h"
#include "ctl/print/stack_format.h"
#include "ctl/report/analysis.h"
#include "ctl/report/heap/heap_report.h"
#include "trace/query/resources.h"

namespace shmtrace::ctl {
namespace {

using base::format_count;
using base::format_size;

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
  trace::Image process;
  bool doubtful;  ///< Releases may be missing.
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

ProcessHeap summarise(const HeapReport& report, trace::ImageKey key, const Heap& heap, bool partial) {
  const trace::Image& process = report.processes.image(key);
  ProcessHeap result{
      key.first, process,
      partial || process.frees_missed || report.lost.contains(key) || heap.unseen_releases() != 0};
  std::map<Site, HeapRow> by_place;
  for (const auto& [site, figures] : heap.sites()) {
    const bool leaks = !site->kept_by_runtime && process.fate != trace::Image::Fate::kReplaced;
    HeapRow& row = by_place[{site->function, site->file, site->line}];
    row.add(figures, leaks);
    if (leaks) row.stacks = figures.stacks;
    result.total.add(figures, leaks);
  }
  for (auto& [site, row] : by_place) result.rows.emplace_back(std::move(row)).site = site;
  result.sort_by(&HeapRow::leaked_bytes);
  return result;
}

Row& add_site(Rows::Section& section, const ProcessHeap& heap, const HeapRow& site) {
  Row& row = site.site.add_to(section.row()).show("name", site.site.text());
  row.add("pid", heap.pid).add("process", heap.process.name);
  row.add("leaked_blocks", site.leaked_blocks).add("leaked_bytes", site.leaked_bytes);
  row.add("kept_blocks", site.live_blocks - site.leaked_blocks)
      .add("kept_bytes", site.live_bytes - site.leaked_bytes);
  row.add("calls", site.calls).add("allocated_bytes", site.bytes).add("peak_bytes", site.peak_bytes);
  row.add("process_peak_bytes", heap.total.peak_bytes).add("incomplete", heap.doubtful);
  std::vector<Row> stacks;
  for (const LiveStack& stack : site.stacks) {
    base::Json frames;
    append_stack_json(frames.text, stack.frames);
    stacks.emplace_back()
        .add("leaked_blocks", stack.blocks)
        .add("leaked_bytes", stack.bytes)
        .add("frames", frames);
  }
  return row.add("stacks", stacks);
}

/// A line for each of the program's own frames beyond the site.
std::vector<std::string> callers_of(const LiveStack& stack) {
  std::vector<std::string> lines;
  for (size_t i = 1; i < stack.frames.size(); ++i) {
    const trace::FunctionInfo* frame = stack.frames[i];
    if (is_own_frame(frame)) lines.push_back(Site{frame->name, frame->file, frame->line}.text());
  }
  if (lines.size() > kShownCallers + 1) {
    lines[kShownCallers] = fmt::format("({} more callers)", format_count(lines.size() - kShownCallers));
    lines.resize(kShownCallers + 1);
  }
  return lines;
}

void show_stacks(Row& shown, const HeapRow& row) {
  if (row.stacks.size() == 1 && callers_of(row.stacks[0]).empty()) return;
  const auto add_figures = [&](uint64_t bytes, uint64_t blocks, const std::string& text) {
    shown.detail()
        .show("leaked_bytes", bytes)
        .show("leaked_blocks", blocks)
        .show("name", fmt::format("  {}", text));
  };
  uint64_t other_bytes = row.leaked_bytes;
  uint64_t other_blocks = row.leaked_blocks;
  for (const LiveStack& stack : row.stacks.first(std::min(row.stacks.size(), kShownStacks))) {
    const std::vector<std::string> callers = callers_of(stack);
    add_figures(stack.bytes, stack.blocks,
                callers.empty() ? "(no caller in the program)" : fmt::format("from {}", callers[0]));
    for (size_t i = 1; i < callers.size(); ++i)
      shown.detail().show("name", fmt::format("       {}", callers[i]));
    other_bytes -= stack.bytes;
    other_blocks -= stack.blocks;
  }
  if (other_blocks != 0) add_figures(other_bytes, other_blocks, "(other call stacks)");
}

/// Adds a table of the sites whose `figure` is not 0, largest first.
void show_sites(Rows& rows, ProcessHeap& heap, const std::string& title, uint64_t HeapRow::*figure) {
  heap.sort_by(figure);
  Rows::Section& section = rows.section({{"LEAKED", "leaked_bytes", Unit::kSize},
                                         {"BLOCKS", "leaked_blocks", Unit::kCount},
                                         {"AT PEAK", "peak_bytes", Unit::kSize},
                                         {"CALLS", "calls", Unit::kCount},
                                         {"ALLOCATED", "allocated_bytes", Unit::kSize},
                                         {title, "name"}},
                                        Rows::Use::kTextOnly);
  const bool of_leaks = figure == &HeapRow::leaked_bytes;
  std::vector<const HeapRow*> sites;
  for (const HeapRow& site : heap.rows) {
    if (site.*figure != 0 || (of_leaks && site.leaked_blocks != 0)) sites.push_back(&site);
  }
  for (const HeapRow* site : section.first(sites, kUsualSites)) {
    Row& row = add_site(section, heap, *site);
    if (of_leaks) show_stacks(row, *site);
  }
}

void show_process(Rows& rows, ProcessHeap& heap) {
  constexpr size_t kLongestCommand = 100;
  constexpr const char* kFates[] = {" (not yet freed: it was still running)", "",
                                    " (not yet freed: it was killed)", " (it went on to exec)"};
  const HeapRow& total = heap.total;
  const std::string& command = heap.process.command_line;
  std::string text =
      fmt::format("process {}: {}{}\n", heap.pid, base::escape_text(command.substr(0, kLongestCommand)),
                  command.size() > kLongestCommand ? "..." : "");
  text += fmt::format("{} of {}, peak heap {}, leaked {} in {}{}\n",
                      count_of(total.calls, "allocation", "allocations"), format_size(total.bytes),
                      format_size(total.peak_bytes), format_size(total.leaked_bytes),
                      count_of(total.leaked_blocks, "block", "blocks"), kFates[size_t(heap.process.fate)]);
  if (total.live_bytes != total.leaked_bytes && heap.process.fate != trace::Image::Fate::kReplaced)
    text += fmt::format("libc and libstdc++ keep {} more for themselves\n",
                        format_size(total.live_bytes - total.leaked_bytes));
  if (heap.doubtful) text += "some of its events are missing, so its leaks may be false\n";
  rows.paragraph(text);
  show_sites(rows, heap, "LEAKS", &HeapRow::leaked_bytes);
  show_sites(rows, heap, "LARGEST AT THE PEAK", &HeapRow::peak_bytes);
  show_sites(rows, heap, "BUSIEST", &HeapRow::calls);
}

void warn_of_doubts(const HeapReport& report, const std::vector<ProcessHeap>& heaps, bool partial) {
  uint64_t lost = 0;
  for (const auto& [process, count] : report.lost) lost += count;
  // The gap of a missing chunk has a count of 0.
  const std::string how_many = lost != 0 ? fmt::format(" ({} lost)", count_of(lost, "event", "events")) : "";
  if (!report.lost.empty())
    log_warning(fmt::format("the trace has gaps{}, so its leaks may be false", how_many));
  if (partial) log_warning("the selection may leave out releases, so the leaks may be false");
  if (report.processes.any_image(&trace::Image::allocations_filtered))
    log_warning(
        "allocations were recorded with --filter or --sample, so the figures cover only some of them");
  if (report.processes.any_image(&trace::Image::frees_missed)) {
    log_warning("malloc:free was off or filtered for part of the time, so the leaks may be false");
  } else if (report.lost.empty() && !partial &&
             std::any_of(heaps.begin(), heaps.end(), [](const ProcessHeap& heap) { return heap.doubtful; })) {
    log_warning(
        "some blocks were released behind the preload's back, as by sdallocx or an RTLD_DEEPBIND plugin, so "
        "the leaks may be false");
  }
}

class HeapAnalysis final : public Analysis {
 public:
  Definition define(base::Command& command) override {
    command.example("shmtrace report --malloc trace");
    return {
        "--malloc",
        command.flag("--malloc", is_chosen_,
                     "Each process's leaks with their call stacks, its peak heap and its busiest sites.")};
  }

  void read(const ReportRequest& request) override {
    trace::Selection selection = request.selection;
    selection.is_needed = HeapReport::may_release;
    reader_.emplace(selection);
    read_all(*reader_, report_.emplace(*reader_));
    is_partial_ = !selection.to.empty();
    for (const auto& [key, heap] : report_->heaps)
      heaps_.push_back(summarise(*report_, key, heap, is_partial_));
    std::stable_sort(heaps_.begin(), heaps_.end(), [](const ProcessHeap& a, const ProcessHeap& b) {
      return a.total.peak_bytes > b.total.peak_bytes;
    });
  }

  void write(Rows& rows) override {
    for (const ProcessHeap& heap : heaps_) {
      Rows::Section& sites = rows.section({}, Rows::Use::kJsonOnly);
      for (const HeapRow& site : sites.first(heap.rows)) add_site(sites, heap, site);
    }
    const size_t detailed = std::min(heaps_.size(), kUsualProcesses);
    for (ProcessHeap& heap : std::span(heaps_).first(detailed)) show_process(rows, heap);
    Rows::Section& rest = rows.section({{"PID", "pid", Unit::kNumber},
                                        {"LEAKED", "leaked_bytes", Unit::kSize},
                                        {"PEAK", "peak_bytes", Unit::kSize},
                                        {"CALLS", "calls", Unit::kCount},
                                        {"OTHER PROCESSES (--pid shows one)", "process"}},
                                       Rows::Use::kTextOnly);
    for (const ProcessHeap& heap : std::span(heaps_).subspan(detailed)) {
      Row& row =
          rest.row().add("pid", heap.pid).add("process", heap.process.name).add("calls", heap.total.calls);
      row.add("leaked_bytes", heap.total.leaked_bytes).add("peak_bytes", heap.total.peak_bytes);
    }
  }

  int finish() override {
    warn_of_doubts(*report_, heaps_, is_partial_);
    const int status = reader_->finish();
    if (heaps_.empty()) trace::explain_absence(trace::Resource::kAllocations, *reader_);
    return status;
  }

 private:
  bool is_chosen_ = false;
  bool is_partial_ = false;  ///< The selection may leave out releases.
  std::optional<trace::SelectedReader> reader_;
  std::optional<HeapReport> report_;
  std::vector<ProcessHeap> heaps_;  ///< Largest peak first.
};

}  // namespace

std::unique_ptr<Analysis> heap_analysis() { return std::make_unique<HeapAnalysis>(); }

}  // namespace shmtrace::ctl
