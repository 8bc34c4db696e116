// Numbers the frames of a flame graph, and writes the widest as JSON.
#include "ctl/report/html/page_flame.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/log.h"
#include "ctl/report/html/page_json.h"

namespace shmtrace::ctl::html {
namespace {

constexpr size_t kHeaviest = 8;

size_t bytes_of_name(const std::string& name) {
  std::string json;
  base::append_json_string(json, shown(name));
  return size_in_page(json) + 3;
}

}  // namespace

uint32_t Flame::name_id(const std::string& text, Kind kind) {
  const auto [entry, is_new] = name_ids_.try_emplace({text, kind}, uint32_t(names_.size()));
  if (is_new) names_.push_back(&entry->first);
  return entry->second;
}

uint32_t Flame::root_of(const std::string& process) {
  return child(trace::PathTree::kRoot, name_id(process.empty() ? "[unknown]" : process, Kind::kProcess));
}

uint32_t Flame::path_of(uint32_t root, const trace::Stack* stack) {
  if (stack == nullptr || stack->empty()) return child(root, name_id("[no stack]", Kind::kSpan));
  const auto [entry, is_new] = known_stacks_.try_emplace({root, stack}, root);
  for (auto frame = stack->rbegin(); is_new && frame != stack->rend(); ++frame)
    entry->second = child(entry->second, name_id((*frame)->name, Kind::kFunction));
  return entry->second;
}

// No path outweighs its parent, so the paths with at least this weight make a tree.
uint64_t Flame::least_total(size_t bytes) const {
  constexpr size_t kLeastFrameBytes = 12;  // For the depth, the name's number and the commas.
  const std::vector<trace::PathTree::Path>& paths = paths_.paths();
  std::vector<uint32_t> widest(paths.size());
  std::iota(widest.begin(), widest.end(), 0);
  widest.resize(
      size_t(std::ranges::partition(widest, [&](uint32_t path) { return paths[path].total != 0; }).begin() -
             widest.begin()));
  const auto sorted_end = widest.begin() + ptrdiff_t(std::min(widest.size(), bytes / kLeastFrameBytes + 1));
  std::ranges::partial_sort(widest, sorted_end, std::greater<>(),
                            [&](uint32_t path) { return paths[path].total; });
  std::vector<bool> is_named(names_.size());
  for (auto each = widest.begin(); each != sorted_end; ++each) {
    const trace::PathTree::Path& path = paths[*each];
    const size_t size = kLeastFrameBytes + std::to_string(path.total).size() +
                        std::to_string(path.self).size() +
                        (is_named[path.name] ? 0 : bytes_of_name(names_[path.name]->first));
    if (size > bytes) return path.total + 1;
    is_named[path.name] = true;
    bytes -= size;
  }
  return 1;
}

void Flame::add_to(base::Row& row, size_t bytes) {
  paths_.sum_totals();
  if (const std::string warning = paths_.warning(); !warning.empty()) base::log_warning(warning);
  const uint64_t least = least_total(bytes);
  std::vector<uint64_t> self_by_name(names_.size());
  uint64_t left_out = 0;
  for (const trace::PathTree::Path& path : paths_.paths()) {
    self_by_name[path.name] += path.self;
    left_out += path.total != 0 && path.total < least && path.depth != 0 ? 1 : 0;
  }

  std::map<uint32_t, uint64_t> used;  // From a name's id to its place in `names`.
  base::Json names{"["};
  std::vector<uint64_t> kinds;
  const auto place_of = [&](uint32_t name) {
    const auto [entry, is_new] = used.try_emplace(name, used.size());
    if (is_new) {
      base::append_json_string(names.text += kinds.empty() ? "" : ",", shown(names_[name]->first));
      kinds.push_back(uint64_t(names_[name]->second));
    }
    return entry->second;
  };
  std::vector<uint64_t> frames;
  const auto by_name = [&](uint32_t a, uint32_t b) {
    return *names_[paths_[a].name] < *names_[paths_[b].name];
  };
  for (const uint32_t index :
       paths_.depth_first([&](uint32_t path) { return paths_[path].total >= least; }, by_name)) {
    const trace::PathTree::Path& path = paths_[index];
    frames.insert(frames.end(), {path.depth, place_of(path.name), path.total, path.self});
  }
  std::vector<uint64_t> heaviest;
  while (heaviest.size() < 2 * kHeaviest) {
    const auto most = std::ranges::max_element(self_by_name);
    if (*most == 0) break;
    heaviest.insert(heaviest.end(),
                    {place_of(uint32_t(most - self_by_name.begin())), std::exchange(*most, 0)});
  }
  names.text += ']';
  row.add("names", names).add("kinds", numbers(kinds)).add("frames", numbers(frames));
  row.add("heaviest", numbers(heaviest)).add("left_out", left_out);
}

}  // namespace shmtrace::ctl::html
