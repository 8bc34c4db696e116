// Moves the blame outwards while it lies on a wrapper.
#include "ctl/report/heap/site_finder.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/suggest.h"
#include "shm/filter/glob.h"
#include "trace/symbols/function_names.h"

namespace shmtrace::ctl {

SiteFinder::SiteFinder(const std::vector<std::string>& skipped) {
  for (const std::string& glob : skipped) has_matched_[glob] = false;
}

bool SiteFinder::is_wrapper(const trace::FunctionInfo& frame) {
  bool found = false;
  for (auto& [glob, has_matched] : has_matched_) {
    if (shm::glob_match(glob, frame.name) || shm::glob_match(glob, trace::bare_name(frame.name)))
      found = has_matched = true;
  }
  return found;
}

trace::Stack SiteFinder::frames_of(const trace::Stack* stack) {
  trace::Stack frames = frames_from_site(stack);
  if (frames.empty() || !is_wrapper(*frames[0])) return frames;
  const auto site = std::find_if(frames.begin() + 1, frames.end(), [&](const trace::FunctionInfo* frame) {
    return is_own_frame(frame) && !is_wrapper(*frame);
  });
  if (site != frames.end()) frames.erase(frames.begin(), site);
  return frames;
}

const Site& SiteFinder::site_of(const trace::Stack* stack) {
  const Site& blamed = blame_.site_of(stack);
  if (has_matched_.empty() || stack == nullptr || stack->empty()) return blamed;
  const Site*& site = by_stack_[stack];
  if (site == nullptr) {
    const trace::FunctionInfo& frame = *frames_of(stack)[0];
    site = &*sites_.insert({frame.name, frame.file, frame.line, blamed.kept_by_runtime}).first;
  }
  return *site;
}

void SiteFinder::warn_of_misses() const {
  std::vector<std::string> names;
  names.reserve(sites_.size());
  for (const Site& site : sites_) names.emplace_back(trace::bare_name(site.function));
  for (const auto& [glob, has_matched] : has_matched_) {
    if (has_matched || names.empty()) continue;
    base::log_warning(fmt::format("--skip '{}' matches no site{}", glob,
                                  base::did_you_mean(base::nearest_names(glob, names))));
  }
}

}  // namespace shmtrace::ctl
