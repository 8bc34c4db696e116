// Groups stacks by the frames that tell a reader most.
#include "ctl/report/slowest/sampled_sites.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/units.h"
#include "ctl/print/stack_format.h"
#include "ctl/report/blame.h"
#include "trace/symbols/paths.h"

namespace shmtrace::ctl {

std::string SampledSite::text() const {
  std::string text = own != 0 ? innermost().name + " <- " : "";
  text += own_frame().name;
  if (!own_frame().file.empty())
    text += fmt::format(" ({}:{})", trace::name_part(own_frame().file), own_frame().line);
  if (own + 1 < stack->size()) text += " <- " + (*stack)[own + 1]->name;
  return fmt::format("{} ({})", text, base::count_of(amount.samples, "sample", "samples"));
}

base::Row& SampledSite::add_to(base::Row& row) const {
  base::Json frames;
  append_stack_json(frames.text, *stack);
  return row.add("samples", amount.samples).add("stack", frames);
}

std::vector<SampledSite> sites_of_samples(const SampledStacks& stacks) {
  // Equal weights are common, and the result must not depend on where the stacks lie in memory.
  std::vector<std::pair<const trace::Stack*, SampleAmount>> heaviest(stacks.begin(), stacks.end());
  std::ranges::sort(heaviest, [](const auto& a, const auto& b) {
    const auto frame = [](const trace::FunctionInfo* each) -> const auto& { return *each; };
    if (a.second.ns != b.second.ns) return a.second.ns > b.second.ns;
    return std::ranges::lexicographical_compare(*a.first, *b.first, {}, frame, frame);
  });
  std::vector<SampledSite> sites;
  std::map<std::pair<std::string_view, std::string_view>, size_t> by_names;
  for (const auto& [stack, amount] : heaviest) {
    if (stack->empty()) continue;
    const auto own = std::ranges::find_if(*stack, [](const trace::FunctionInfo* frame) {
      const bool is_tracer = trace::name_part(frame->module).starts_with("libshmtrace");
      return frame->module.starts_with('/') && !is_tracer && is_own_frame(frame);
    });
    const SampledSite site{{}, stack, own != stack->end() ? size_t(own - stack->begin()) : 0};
    const auto [known, is_new] =
        by_names.try_emplace({site.innermost().name, site.own_frame().name}, sites.size());
    if (is_new) sites.push_back(site);
    sites[known->second].amount += amount;
  }
  std::ranges::stable_sort(sites, std::greater<>(), [](const SampledSite& site) { return site.amount.ns; });
  return sites;
}

}  // namespace shmtrace::ctl
