// Lists sampled functions: flat, as a tree, by caller, or beside those of another run.
#include "ctl/report/profile/profile_tables.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <utility>
#include <vector>

#include "base/log.h"
#include "base/suggest.h"
#include "base/units.h"
#include "ctl/report/tree/tree_rows.h"
#include "trace/query/criteria.h"
#include "trace/symbols/function_patterns.h"
#include "trace/symbols/paths.h"

namespace shmtrace::ctl {
namespace {

using base::Row;
using base::Rows;
using base::Unit;

constexpr size_t kUsualSampledFunctions = 40;

Row& add_sampled_figures(Row& row, const SampledFunction& function) {
  row.add("samples", function.self.samples).add("self_ns", function.self.ns);
  return row.add("total_samples", function.total.samples).add("total_ns", function.total.ns);
}

void add_how_sampled(Row& row, const SampleSums& sums) {
  row.add("lost", sums.lost());
  if (sums.is_off_cpu()) row.add("method", sums.method());
}

struct SampledChange {
  SampledFunction before;
  SampledFunction after;

  static int64_t between(SampleAmount from, SampleAmount to) { return int64_t(to.ns - from.ns); }
  int64_t self() const { return between(before.self, after.self); }
  int64_t total() const { return between(before.total, after.total); }
};

std::string signed_duration(int64_t ns) {
  return ns == 0 ? "0" : fmt::format("{}{}", ns > 0 ? '+' : '-', base::format_duration(std::abs(ns)));
}

}  // namespace

void write_sampled_functions(Rows& rows, const SampleSums& sums, const std::string& order) {
  std::vector<SampledFunction> functions = sums.functions();
  std::ranges::sort(functions, {}, &SampledFunction::name);
  if (order != "name") {
    std::ranges::stable_sort(functions, std::greater<>(), [&](const SampledFunction& each) {
      return order == "total" ? std::pair(each.total.ns, each.self.ns)
                              : std::pair(each.self.ns, each.total.ns);
    });
  }
  Rows::Section& section = rows.section({{"SELF", "self_ns", Unit::kDuration},
                                         {"%", "self_share", Unit::kNumber},
                                         {"TOTAL", "total_ns", Unit::kDuration},
                                         {"%", "total_share", Unit::kNumber},
                                         {"MODULE", "module"},
                                         {"NAME", "name"}});
  for (const SampledFunction& function : section.first(functions, kUsualSampledFunctions)) {
    Row& row =
        section.row().add("name", function.name).add("kind", "function").add("module", function.module);
    add_how_sampled(add_sampled_figures(row, function), sums);
    row.show("self_share", share_of(function.self.ns, sums.all().ns))
        .show("total_share", share_of(function.total.ns, sums.all().ns))
        .show("module", trace::name_part(function.module));
  }
}

void write_sampled_diff(Rows& rows, const SampleSums& before, const SampleSums& after,
                        const std::string& order) {
  std::map<std::string, SampledChange> by_name;
  // Two builds seldom have one path, so only the names are compared.
  const auto add = [](SampledFunction& sum, const SampledFunction& function) {
    sum.self += function.self;
    sum.total += function.total;
  };
  for (const SampledFunction& function : before.functions()) add(by_name[function.name].before, function);
  for (const SampledFunction& function : after.functions()) add(by_name[function.name].after, function);
  std::vector<std::pair<std::string, SampledChange>> changes(by_name.begin(), by_name.end());
  if (order != "name") {
    std::ranges::stable_sort(changes, std::greater<>(), [&](const auto& each) {
      const int64_t self = std::abs(each.second.self());
      const int64_t total = std::abs(each.second.total());
      return order == "total" ? std::pair(total, self) : std::pair(self, total);
    });
  }
  Rows::Section& section = rows.section({{"SELF BEFORE", "self_before", Unit::kDuration},
                                         {"AFTER", "self_ns", Unit::kDuration},
                                         {"CHANGE", "self_change", Unit::kNumber},
                                         {"TOTAL BEFORE", "total_before", Unit::kDuration},
                                         {"AFTER", "total_ns", Unit::kDuration},
                                         {"CHANGE", "total_change", Unit::kNumber},
                                         {"NAME", "name"}});
  for (const auto& [name, change] : section.first(changes, kUsualSampledFunctions)) {
    Row& row = section.row().add("name", name).add("kind", "function");
    Row earlier;
    Row difference;
    add_how_sampled(add_sampled_figures(row, change.after), after);
    add_how_sampled(add_sampled_figures(earlier, change.before), before);
    difference.add("samples", int64_t(change.after.self.samples - change.before.self.samples))
        .add("self_ns", change.self())
        .add("total_ns", change.total());
    row.add("before", earlier).add("change", difference);
    row.show("self_before", change.before.self.ns).show("self_change", signed_duration(change.self()));
    row.show("total_before", change.before.total.ns).show("total_change", signed_duration(change.total()));
  }
}

void write_sampled_tree(Rows& rows, const SampleSums& sums) {
  trace::PathTree tree;
  std::vector<uint64_t> samples;  // By path, with those of the paths below it.
  for (const SampleSums::Path& path : sums.paths()) {
    uint32_t number = trace::PathTree::kRoot;
    for (const uint32_t function : path.functions) {
      const uint32_t child = tree.child(number, function);
      if (child == number) break;
      number = child;
      samples.resize(tree.paths().size());
      samples[number] += path.amount.samples;
      tree[number].total += path.amount.ns;
    }
    tree[number].self += path.amount.ns;
  }
  write_path_tree(rows, tree, {"SAMPLES", "samples", Unit::kCount}, [&](uint32_t number) {
    return PathLabel{sums.functions()[tree[number].name].name, "function", samples[number]};
  });
  if (const std::string warning = tree.warning(); !warning.empty()) base::log_warning(warning);
}

// A recursive function's time goes to the caller of its outermost call, so that the rows add up to its total.
void write_sampled_callers(Rows& rows, const SampleSums& sums, const std::string& pattern) {
  const std::vector<SampledFunction>& functions = sums.functions();
  std::vector<bool> is_callee;
  std::vector<std::string> names;
  for (const SampledFunction& function : functions) {
    // A name like "[kernel]" is no glob.
    is_callee.push_back(function.name == pattern || trace::matches_name(pattern, function.name, true));
    names.emplace_back(trace::bare_name(function.name));
  }
  std::map<std::string_view, std::map<std::string_view, SampleAmount>> by_callee;
  std::vector<const SampleSums::Path*> last_counted(functions.size());
  for (const SampleSums::Path& path : sums.paths()) {
    std::string_view caller = "(no caller)";
    for (const uint32_t function : path.functions) {
      if (is_callee[function] && std::exchange(last_counted[function], &path) != &path)
        by_callee[functions[function].name][caller] += path.amount;
      caller = functions[function].name;
    }
  }
  for (const auto& [callee, by_caller] : by_callee) {
    std::vector<std::pair<std::string_view, SampleAmount>> callers(by_caller.begin(), by_caller.end());
    std::ranges::stable_sort(callers, std::greater<>(), [](const auto& each) { return each.second.ns; });
    Rows::Section& section = rows.section({{"TOTAL", "total_ns", Unit::kDuration},
                                           {"SAMPLES", "samples", Unit::kCount},
                                           {fmt::format("CALLERS OF {}", callee), "name"}});
    for (const auto& [caller, amount] : section.first(callers)) {
      Row& row = section.row().add("name", caller).add("kind", "function").add("callee", callee);
      row.add("samples", amount.samples).add("total_ns", amount.ns);
    }
  }
  if (pattern.find_first_of("*?") != std::string::npos) names.clear();
  if (by_callee.empty() && !functions.empty()) {
    base::log_warning(fmt::format("no sampled function matches '{}'{}", pattern,
                                  base::did_you_mean(base::nearest_names(pattern, names))));
  }
}

}  // namespace shmtrace::ctl
