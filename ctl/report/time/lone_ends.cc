// Matches unpaired ends with the spans that they may have been meant for.
#include "ctl/report/time/lone_ends.h"

#include <algorithm>

#include "base/suggest.h"

namespace shmtrace::ctl {
namespace {

constexpr size_t kMostOpenSpans = 16;

}  // namespace

void LoneEnds::add(const trace::Event& end, const trace::CallTree& tree) {
  if (trace::is_async(*end.type) && tree.verdict()) return;  // UnpairedSpans reports it.
  Ends& ends = by_name_[end.type->name];
  ++ends.count;
  ends.is_async |= trace::is_async(*end.type);
  if (ends.is_async) return;
  const std::vector<uint32_t> spans = tree.open_spans(end.origin, kMostOpenSpans);
  ends.inside_spans += spans.empty() ? 0 : 1;
  for (const uint32_t span : spans) {
    const std::string& name = tree.subject(span).name;
    if (ends.open.size() < kMostOpenSpans && std::ranges::find(ends.open, name) == ends.open.end())
      ends.open.push_back(name);
  }
}

// A span that began before the trace, or in a gap, ends when no later span is still open. So only an end that
// comes inside another span suggests a mistake.
std::vector<LoneEnds::Finding> LoneEnds::findings(const std::vector<TimeRow>& rows) const {
  struct Counts {
    uint64_t calls = 0;
    uint64_t guessed = 0;
  };
  std::map<std::string, Counts> spans;
  for (const TimeRow& row : rows) {
    if (row.key.kind != RowKey::Kind::kSpan) continue;
    spans[row.key.name].calls += row.calls;
    spans[row.key.name].guessed += row.guessed;
  }
  const auto guessed = [&](const std::string& name) { return spans[name].guessed; };
  std::vector<Finding> findings;
  for (const auto& [name, ends] : by_name_) {
    std::vector<std::string> unended = ends.open;
    std::erase_if(unended, [&](const std::string& open) { return guessed(open) == 0; });
    if (const auto alike = base::nearest_names(name, unended); !alike.empty()) {
      findings.push_back({name, ends.count, alike[0], true});
    } else if (!unended.empty() && guessed(unended[0]) >= ends.inside_spans) {
      findings.push_back({name, ends.count, unended[0], false});
    } else if (ends.is_async || spans[name].calls == spans[name].guessed) {
      findings.push_back({name, ends.count, "", false});
    }
  }
  std::stable_sort(findings.begin(), findings.end(),
                   [](const Finding& a, const Finding& b) { return a.count > b.count; });
  return findings;
}

}  // namespace shmtrace::ctl
