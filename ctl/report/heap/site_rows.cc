// Fills rows with the figures and call stacks of allocation sites.
#include "ctl/report/heap/site_rows.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/escape.h"
#include "base/units.h"
#include "ctl/print/stack_format.h"

namespace shmtrace::ctl {
namespace {

constexpr size_t kShownStacks = 3;
constexpr size_t kShownCallers = 6;

std::string styled(HeapStyle style, uint64_t value, std::string (*format)(uint64_t)) {
  const bool is_negative = style.is_change && int64_t(value) < 0;
  const char* sign = !style.is_change || value == 0 ? "" : is_negative ? "-" : "+";
  return fmt::format("{}{}{}", style.is_estimate ? "~" : "", sign, format(is_negative ? 0 - value : value));
}

/// A line for each of the program's own frames beyond the site.
std::vector<std::string> callers_of(const LiveStack& stack) {
  std::vector<std::string> lines;
  for (size_t i = 1; i < stack.frames.size(); ++i) {
    const trace::FunctionInfo* frame = stack.frames[i];
    if (is_own_frame(frame)) lines.push_back(Site{frame->name, frame->file, frame->line}.text());
  }
  if (lines.size() > kShownCallers + 1) {
    lines[kShownCallers] = fmt::format("({} more callers)", base::format_count(lines.size() - kShownCallers));
    lines.resize(kShownCallers + 1);
  }
  return lines;
}

}  // namespace

std::string HeapStyle::size(uint64_t bytes) const { return styled(*this, bytes, base::format_size); }
std::string HeapStyle::count(int64_t blocks) const { return styled(*this, blocks, base::format_count); }

void add_estimate(base::Row& row, uint64_t sample_bytes, const HeapRow& figures) {
  row.add("estimated", sample_bytes != 0);
  if (sample_bytes == 0) return;
  row.add("sample_bytes", sample_bytes);
  row.add("samples", figures.allocated.samples).add("live_samples", figures.live.samples);
}

base::Row& add_site(base::Row& row, const ProcessHeap& heap, const HeapRow& site) {
  const HeapStyle style{heap.is_estimate()};
  const auto add_size = [&](const char* key, uint64_t bytes) {
    row.add(key, bytes).show(key, style.size(bytes));
  };
  const auto add_count = [&](const char* key, int64_t count) {
    row.add(key, count).show(key, style.count(count));
  };
  site.site.add_to(row).show("name", site.site.text());
  row.add("pid", heap.pid).add("process", heap.process.name);
  const trace::HeapAmount kept = site.live - site.leaked;
  add_count("leaked_blocks", site.leaked.blocks());
  add_size("leaked_bytes", site.leaked.bytes);
  row.add("kept_blocks", kept.blocks()).add("kept_bytes", kept.bytes);
  add_count("calls", site.allocated.blocks());
  add_size("allocated_bytes", site.allocated.bytes);
  add_size("peak_bytes", site.peak_bytes);
  row.add("process_peak_bytes", heap.total.peak_bytes).add("incomplete", heap.doubtful);
  add_estimate(row, heap.sample_bytes, site);
  return row.add("stacks", stack_objects(site.leak_stacks, "leaked"));
}

std::vector<base::Row> stack_objects(const std::vector<LiveStack>& stacks, const std::string& prefix) {
  std::vector<base::Row> objects;
  for (const LiveStack& stack : stacks) {
    base::Json frames;
    append_stack_json(frames.text, stack.frames);
    objects.emplace_back()
        .add(prefix + "_blocks", stack.amount.blocks())
        .add(prefix + "_bytes", stack.amount.bytes)
        .add("frames", frames);
  }
  return objects;
}

void show_stacks(base::Row& row, const std::vector<LiveStack>& stacks, trace::HeapAmount whole,
                 const std::string& prefix, HeapStyle style) {
  if (stacks.empty() || (stacks.size() == 1 && callers_of(stacks[0]).empty())) return;
  const auto add_figures = [&](const trace::HeapAmount& amount, const std::string& text) {
    row.detail()
        .show(prefix + "_bytes", style.size(amount.bytes))
        .show(prefix + "_blocks", style.count(amount.blocks()))
        .show("name", fmt::format("  {}", text));
  };
  for (const LiveStack& stack : std::span(stacks).first(std::min(stacks.size(), kShownStacks))) {
    const std::vector<std::string> callers = callers_of(stack);
    add_figures(stack.amount,
                callers.empty() ? "(no caller in the program)" : fmt::format("from {}", callers[0]));
    for (size_t i = 1; i < callers.size(); ++i)
      row.detail().show("name", fmt::format("       {}", callers[i]));
    whole += -stack.amount;
  }
  if (whole.blocks() != 0 || whole.bytes != 0) add_figures(whole, "(other call stacks)");
}

std::string heading_of(const ProcessHeap& heap) {
  constexpr size_t kLongestCommand = 100;
  const std::string& command = heap.process.command_line;
  return fmt::format("process {}: {}{}\n", heap.pid, base::escape_text(command.substr(0, kLongestCommand)),
                     command.size() > kLongestCommand ? "..." : "");
}

std::string caveats_of(const ProcessHeap& heap) {
  std::string lines;
  if (heap.is_estimate()) {
    lines += fmt::format("~ is an estimate, from {}: about one for each {} allocated\n",
                         base::count_of(heap.total.allocated.samples, "sample", "samples"),
                         base::format_size(heap.sample_bytes));
  }
  if (heap.doubtful) lines += "some of its events are missing, so its leaks may be false\n";
  return lines;
}

}  // namespace shmtrace::ctl
