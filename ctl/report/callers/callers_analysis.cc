// report --callers: splits a span's or function's calls and time by the span or function directly around it.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/suggest.h"
#include "ctl/report/slice_analysis.h"
#include "trace/query/criteria.h"
#include "trace/symbols/function_patterns.h"

namespace shmtrace::ctl {
namespace {

class CallersAnalysis final : public SliceAnalysis {
 public:
  Definition define(base::Command& command) override {
    return {"--callers", command.option("--callers", "GLOB", pattern_,
                                        "Who calls these spans or functions, how often and for how long.")};
  }

  void lend(ReportRequest& request) const override { request.callers = pattern_; }

  void write(Rows& rows) override {
    std::map<trace::CallTree::Subject, std::vector<std::pair<uint32_t, Sum>>> by_callee;
    for (const auto& [tag, sum] : sums_)
      by_callee[tree.subject(uint32_t(tag) - 1)].emplace_back(tag >> 32, sum);
    for (auto& [callee, callers] : by_callee) {
      std::sort(callers.begin(), callers.end(), [](const auto& a, const auto& b) {
        return std::tie(b.second.total_ns, b.second.calls, a.first) <
               std::tie(a.second.total_ns, a.second.calls, b.first);
      });
      Rows::Section& section = rows.section({{"TOTAL", "total_ns", Unit::kDuration},
                                             {"CALLS", "calls", Unit::kCount},
                                             {fmt::format("CALLERS OF {}", callee.name), "name"}});
      for (const auto& [caller, sum] : section.first(callers)) {
        Row& row = section.row().add("name", caller != 0 ? tree.subject(caller - 1).name : "(no caller)");
        row.add("kind", caller != 0 ? kind_of(tree.subject(caller - 1)) : "none").add("callee", callee.name);
        row.add("calls", sum.calls).add("total_ns", sum.total_ns);
      }
    }
  }

  int finish() override {
    if (sums_.empty() && !is_callee_.empty()) {
      std::vector<std::string> names;
      for (uint32_t number = 0; number < is_callee_.size(); ++number) {
        const trace::CallTree::Subject& subject = tree.subject(number);
        names.emplace_back(subject.is_function ? trace::bare_name(subject.name) : subject.name);
      }
      log_warning(fmt::format("no span or function matches '{}'{}", pattern_,
                              base::did_you_mean(base::nearest_names(pattern_, names))));
    }
    return SliceAnalysis::finish();
  }

 private:
  struct Sum {
    uint64_t calls = 0;
    uint64_t total_ns = 0;
  };

  // A tag has the caller in its upper half and the slice's own subject in its lower, each plus one.
  uint64_t begin_slice() override {
    while (is_callee_.size() <= tree.begun_subject()) {
      const trace::CallTree::Subject& subject = tree.subject(uint32_t(is_callee_.size()));
      is_callee_.push_back(trace::matches_name(pattern_, subject.name, subject.is_function));
    }
    return tree.begun_parent_tag() << 32 | (tree.begun_subject() + 1);
  }

  // As in the plain report, a call inside another of the same name adds no time, so the rows sum to that
  // report's.
  void end_slice(const trace::CallTree::Slice& slice) override {
    if (!is_callee_[slice.subject]) return;
    Sum& sum = sums_[slice.tag];
    sum.calls += slice.inherited ? 0 : 1;
    sum.total_ns += slice.outermost ? slice.end - slice.begin : 0;
  }

  std::string pattern_;
  std::vector<bool> is_callee_;             ///< By subject.
  std::unordered_map<uint64_t, Sum> sums_;  ///< By tag.
};

}  // namespace

std::unique_ptr<Analysis> callers_analysis() { return std::make_unique<CallersAnalysis>(); }

}  // namespace shmtrace::ctl
