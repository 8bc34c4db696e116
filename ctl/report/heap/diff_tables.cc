// report --malloc --diff: how each function's use of the heap differs between two runs.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "ctl/report/analysis.h"
#include "ctl/report/heap/heap_tables.h"
#include "ctl/report/heap/site_rows.h"

namespace shmtrace::ctl {
namespace {

/// The sum of a function's sites, over all processes of one run.
struct FunctionHeap {
  HeapRow figures;
  bool is_present = false;
};

struct FunctionChange {
  std::string function;
  std::string file;  ///< Without its folders.
  FunctionHeap before;
  FunctionHeap after;
};

struct ComparedFigure {
  const char* key;
  const char* title;  ///< Null if it has no table.
  bool is_size;
  int64_t (*of)(const HeapRow&);

  int64_t change(const FunctionChange& each) const {
    return of(each.after.figures) - of(each.before.figures);
  }
};

constexpr ComparedFigure kComparedGrowth{"growth_bytes", "GROWTH", true,
                                         [](const HeapRow& row) { return int64_t(row.growth().bytes); }};
constexpr std::array<ComparedFigure, 5> kComparedFigures = {{
    {"leaked_bytes", "LEAKED", true, [](const HeapRow& row) { return int64_t(row.leaked.bytes); }},
    {"peak_bytes", "AT THE PEAK", true, [](const HeapRow& row) { return int64_t(row.peak_bytes); }},
    {"allocated_bytes", "ALLOCATED", true, [](const HeapRow& row) { return int64_t(row.allocated.bytes); }},
    {"calls", "CALLS", false, [](const HeapRow& row) { return row.allocated.blocks(); }},
    {"leaked_blocks", nullptr, false, [](const HeapRow& row) { return row.leaked.blocks(); }},
}};

class HeapDiff {
 public:
  HeapDiff(const std::vector<ProcessHeap>& before, const std::vector<ProcessHeap>& after, bool of_growth)
      : figures_(kComparedFigures.begin(), kComparedFigures.end()) {
    if (of_growth) figures_.insert(figures_.begin(), kComparedGrowth);
    before_ = add_run(before, &FunctionChange::before);
    after_ = add_run(after, &FunctionChange::after);
  }

  void write_json(Rows& rows) const {
    Rows::Section& section = rows.section({}, Rows::Use::kJsonOnly);
    const std::vector<const FunctionChange*> changes = largest_first(figures_);
    for (const FunctionChange* each : section.first(changes)) {
      Row& row = section.row().add("name", each->function).add("file", each->file);
      Row earlier;
      Row difference;
      add_side(row, after_, each->after.figures);
      add_side(earlier, before_, each->before.figures);
      for (const ComparedFigure& figure : figures_) difference.add(figure.key, figure.change(*each));
      row.add("before", earlier).add("change", difference);
    }
  }

  void show(Rows& rows, const ComparedFigure& figure) const {
    Rows::Section& section = rows.section({{"BEFORE", "before", Unit::kNumber},
                                           {"AFTER", "after", Unit::kNumber},
                                           {"CHANGE", "change", Unit::kNumber},
                                           {"%", "percent", Unit::kNumber},
                                           {figure.title, "name"}},
                                          Rows::Use::kTextOnly);
    show_change(section.row(), total_, figure);
    std::vector<const FunctionChange*> changes = largest_first({&figure, 1});
    std::erase_if(changes, [&](const FunctionChange* each) { return figure.change(*each) == 0; });
    for (const FunctionChange* each : section.first(changes, kUsualSites))
      show_change(section.row(), *each, figure);
  }

  bool is_estimate() const { return before_.sample_bytes != 0 || after_.sample_bytes != 0; }

 private:
  struct Run {
    uint64_t sample_bytes = 0;
    bool doubtful = false;
  };

  // Pids, folders and line numbers differ between runs and builds, so they are no part of the key.
  Run add_run(const std::vector<ProcessHeap>& heaps, FunctionHeap FunctionChange::*side) {
    Run run;
    for (const ProcessHeap& heap : heaps) {
      run.sample_bytes = std::max(run.sample_bytes, heap.sample_bytes);
      run.doubtful |= heap.doubtful;
      for (const auto& [site, row] : heap.sites) {
        const std::string file = site.file.substr(site.file.rfind('/') + 1);
        FunctionChange& change =
            changes_.try_emplace({site.function, file}, FunctionChange{site.function, file, {}, {}})
                .first->second;
        for (FunctionHeap* sum : {&(change.*side), &(total_.*side)}) {
          sum->figures.add(row);
          sum->is_present = true;
        }
      }
    }
    return run;
  }

  /// By the size of the change in the first figure, then in the second, and so on.
  std::vector<const FunctionChange*> largest_first(std::span<const ComparedFigure> figures) const {
    std::vector<const FunctionChange*> sorted;
    sorted.reserve(changes_.size());
    for (const auto& [key, change] : changes_) sorted.push_back(&change);
    std::ranges::stable_sort(sorted, [&](const FunctionChange* a, const FunctionChange* b) {
      for (const ComparedFigure& figure : figures) {
        const int64_t of_a = std::abs(figure.change(*a));
        const int64_t of_b = std::abs(figure.change(*b));
        if (of_a != of_b) return of_a > of_b;
      }
      return false;
    });
    return sorted;
  }

  void add_side(Row& row, const Run& run, const HeapRow& sums) const {
    for (const ComparedFigure& figure : figures_) row.add(figure.key, figure.of(sums));
    add_estimate(row.add("incomplete", run.doubtful), run.sample_bytes, sums);
  }

  void show_change(Row& row, const FunctionChange& each, const ComparedFigure& figure) const {
    const auto text = [&](int64_t value, bool is_estimate, bool is_change) {
      const HeapStyle style{is_estimate, is_change || value < 0};
      return figure.is_size ? style.size(value) : style.count(value);
    };
    const int64_t from = figure.of(each.before.figures);
    const int64_t change = figure.change(each);
    row.show("name", each.file.empty() ? each.function : fmt::format("{}  {}", each.function, each.file));
    row.show("before", text(from, before_.sample_bytes != 0, false));
    row.show("after", text(from + change, after_.sample_bytes != 0, false));
    row.show("change", text(change, is_estimate(), true));
    if (!each.before.is_present || !each.after.is_present) {
      row.show("percent", each.after.is_present ? "new" : "gone");
    } else if (from > 0) {
      row.show("percent", change == 0 ? "0%" : fmt::format("{:+.1f}%", 100 * double(change) / double(from)));
    }
  }

  std::vector<ComparedFigure> figures_;
  std::map<std::pair<std::string, std::string>, FunctionChange> changes_;
  FunctionChange total_{"(all)", "", {}, {}};
  Run before_;
  Run after_;
};

}  // namespace

void write_heap_diff(Rows& rows, const std::vector<ProcessHeap>& before,
                     const std::vector<ProcessHeap>& after, bool of_growth) {
  if (before.empty() && after.empty()) return;
  const HeapDiff diff(before, after, of_growth);
  diff.write_json(rows);
  if (diff.is_estimate()) rows.paragraph("~ is an estimate from samples, so a small change may be chance\n");
  if (of_growth) return diff.show(rows, kComparedGrowth);
  for (const ComparedFigure& figure : kComparedFigures) {
    if (figure.title != nullptr) diff.show(rows, figure);
  }
}

}  // namespace shmtrace::ctl
