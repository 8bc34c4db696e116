// Reads samples, and words what is known of how they were taken.
#include "ctl/report/profile/sample_sums.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/units.h"
#include "base/words.h"
#include "trace/model/fields.h"
#include "trace/model/sample.h"
#include "trace/query/criteria.h"
#include "trace/query/moment.h"

namespace shmtrace::ctl {

std::string share_of(uint64_t part, uint64_t whole) {
  return fmt::format("{:.1f}%", 100 * double(part) / double(std::max<uint64_t>(whole, 1)));
}

// A sleep is dated by its end, or by that of its piece, which may come well after the window's.
trace::Selection SampleSums::selection_to_read() {
  constexpr uint64_t kLongestPiece = 2'000'000'000;
  trace::Selection selection = selection_;
  selection.hidden.clear();
  selection.depth = 0;
  if (!off_cpu_ || (selection.from.empty() && selection.to.empty())) return selection;
  trace::TraceReader whole(selection.directories);
  if (!selection.from.empty()) from_ = trace::parse_moment("--from", selection.from, whole);
  if (!selection.to.empty()) to_ = trace::parse_moment("--to", selection.to, whole);
  if (!selection.to.empty() && from_ <= to_) selection.to = trace::format_moment(to_ + kLongestPiece);
  return selection;
}

SampleSums::SampleSums(const trace::Selection& selection, bool off_cpu)
    : selection_(selection), off_cpu_(off_cpu) {
  trace::SelectedReader& reader = reader_.emplace(selection_to_read());
  const trace::Role wanted = off_cpu ? trace::Role::kOffCpu : trace::Role::kOnCpu;
  std::unordered_map<const trace::Stack*, size_t> by_stack;
  while (const trace::Record* record = reader.next()) {
    const auto* event = std::get_if<trace::Event>(record);
    if (event == nullptr) {
      const auto& gap = std::get<trace::Gap>(*record);
      lost_ += gap.lost_samples() ? gap.count : 0;
    } else if (event->type->role == trace::Role::kProfiling) {
      add_note(*event);
    } else if (event->type->role == wanted && !reader.is_context()) {
      const trace::Sample sample = trace::sample_of(*event);
      const uint64_t begin = std::max(from_, event->time - std::min(event->time, sample.duration_ns));
      if (begin >= to_) continue;
      const SampleAmount amount{1, std::min(event->time, to_) - begin};
      const auto [known, is_new] = by_stack.try_emplace(sample.stack, paths_.size());
      if (is_new) paths_.push_back(path_of(*sample.stack));
      paths_[known->second].amount += amount;
      all_ += amount;
      if (sample.is_cut()) cut_ += amount;
    } else if (trace::crosses_threads(*event->type)) {
      add_edge(*event->type);
    }
  }
  sum_functions();
}

void SampleSums::add_edge(const trace::EventClass& type) {
  const auto names_it = [&](const std::string& pattern) {
    return trace::matches_name(pattern, type.name, false);
  };
  if (std::ranges::any_of(selection_.within, names_it))
    (trace::is_async(type) ? async_spans_ : suspended_spans_).insert(type.name);
}

bool SampleSums::is_hidden(const std::string& function) const {
  return std::ranges::any_of(selection_.hidden, [&](const std::string& pattern) {
    return function == pattern || trace::matches_name(pattern, function, true);
  });
}

void SampleSums::add_note(const trace::Event& note) {
  rates_.insert(trace::number_of(note, "rate_hz"));
  lacks_kernel_ |= trace::number_of(note, "kernel") == 0;
  const std::string_view method = trace::text_of(note, "off_cpu");
  if (method == shm::names::kSleepsBySwitches || method == shm::names::kSleepsBySampling)
    methods_.emplace(method);
}

// The time of a frame that is hidden or too deep goes to its caller.
SampleSums::Path SampleSums::path_of(const trace::Stack& stack) {
  constexpr uint32_t kHidden = UINT32_MAX;
  Path path;
  for (auto frame = stack.rbegin(); frame != stack.rend(); ++frame) {
    if (selection_.depth != 0 && path.functions.size() == selection_.depth) break;
    const auto [known, is_new_frame] = by_frame_.try_emplace(*frame, kHidden);
    if (is_new_frame && !is_hidden((*frame)->name)) {
      const auto [named, is_new] =
          by_name_.try_emplace({(*frame)->name, (*frame)->module}, uint32_t(functions_.size()));
      if (is_new) functions_.push_back({(*frame)->name, (*frame)->module});
      known->second = named->second;
    }
    if (known->second != kHidden) path.functions.push_back(known->second);
  }
  return path;
}

void SampleSums::sum_functions() {
  std::vector<const Path*> last_counted(functions_.size());
  for (const Path& path : paths_) {
    if (!path.functions.empty()) functions_[path.functions.back()].self += path.amount;
    for (const uint32_t function : path.functions) {
      if (std::exchange(last_counted[function], &path) != &path) functions_[function].total += path.amount;
    }
  }
}

std::string SampleSums::method() const { return base::join({methods_.begin(), methods_.end()}, " and "); }

std::string SampleSums::summary() const {
  std::string text = base::format_duration(all_.ns);
  if (off_cpu_) {
    text += " asleep";
    if (methods_.contains(shm::names::kSleepsBySwitches)) text += ", from the stack at each context switch";
    if (methods_.contains(shm::names::kSleepsBySampling))
      text += ", from sampling sleepers, so the shares of short sleeps are estimates";
  } else {
    text += fmt::format(" on CPU, from {}", base::count_of(all_.samples, "sample", "samples"));
    if (rates_.size() == 1) text += fmt::format(" at {} Hz", *rates_.begin());
    if (lacks_kernel_) text += ", without the time in the kernel, which this user may not sample";
  }
  return cut_.samples != 0 ? fmt::format("{}; {} in stacks that were cut", text, share_of(cut_.ns, all_.ns))
                           : text;
}

void SampleSums::warn_of_doubts(const std::string& trace) const {
  for (const std::string& span : async_spans_) {
    base::log_warning(fmt::format(
        "'{}' is an async span, which has no samples; give --within the plain spans that serve it", span));
  }
  for (const std::string& span : suspended_spans_) {
    base::log_warning(fmt::format(
        "'{}' was suspended, so its samples include whatever else its thread ran meanwhile", span));
  }
  if (lost_ != 0) {
    base::log_warning(fmt::format(
        "{} lost in {}, so times are too low; a lower --profile-rate or a smaller --profile-stack helps",
        base::count_of(lost_, "sample was", "samples were"), trace));
  }
  if (cut_.ns > all_.ns / 10) {
    base::log_warning(
        fmt::format("{} of {} is in stacks that were cut, so outer functions' totals are too low; if the "
                    "stacks are deep, "
                    "record with a larger --profile-stack",
                    share_of(cut_.ns, all_.ns), trace));
  }
}

}  // namespace shmtrace::ctl
