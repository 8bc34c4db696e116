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

namespace shmtrace::ctl {

std::string share_of(uint64_t part, uint64_t whole) {
  return fmt::format("{:.1f}%", 100 * double(part) / double(std::max<uint64_t>(whole, 1)));
}

SampleSums::SampleSums(trace::SelectedReader& reader, bool off_cpu) : off_cpu_(off_cpu) {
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
      const SampleAmount amount{1, sample.duration_ns};
      const auto [known, is_new] = by_stack.try_emplace(sample.stack, paths_.size());
      if (is_new) paths_.push_back(path_of(*sample.stack));
      paths_[known->second].amount += amount;
      all_ += amount;
      if (sample.is_cut()) cut_ += amount;
    }
  }
  sum_functions();
}

void SampleSums::add_note(const trace::Event& note) {
  rates_.insert(trace::number_of(note, "rate_hz"));
  lacks_kernel_ |= trace::number_of(note, "kernel") == 0;
  const std::string_view method = trace::text_of(note, "off_cpu");
  if (method == shm::names::kSleepsBySwitches || method == shm::names::kSleepsBySampling)
    methods_.emplace(method);
}

SampleSums::Path SampleSums::path_of(const trace::Stack& stack) {
  Path path;
  path.functions.reserve(stack.size());
  for (auto frame = stack.rbegin(); frame != stack.rend(); ++frame) {
    const auto [known, is_new_frame] = by_frame_.try_emplace(*frame);
    if (is_new_frame) {
      const auto [named, is_new_name] = by_name_.try_emplace((*frame)->name, uint32_t(functions_.size()));
      if (is_new_name) functions_.push_back({(*frame)->name, (*frame)->module});
      known->second = named->second;
      if (functions_[known->second].module != (*frame)->module) functions_[known->second].module.clear();
    }
    path.functions.push_back(known->second);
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
    if (lacks_kernel_) text += ", without the time in the kernel, which only root may sample";
  }
  return cut_.samples != 0 ? fmt::format("{}; {} in stacks that were cut", text, share_of(cut_.ns, all_.ns))
                           : text;
}

void SampleSums::warn_of_doubts(const std::string& trace) const {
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
