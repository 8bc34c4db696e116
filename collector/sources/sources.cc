// Lists the sources, and combines their options and plans. Each line of the list names a function in that
// source's folder; the help shows their options in this order.
#include "collector/sources/sources.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "base/words.h"
#include "collector/sources/program_file.h"

#define SHMTRACE_SOURCES(X) \
  X(patch_source)           \
  X(function_source)        \
  X(malloc_source)          \
  X(lock_source)            \
  X(lttng_source)           \
  X(sched_source)           \
  X(profile_source)

namespace shmtrace::collector {

#define SHMTRACE_DECLARE_SOURCE(function) std::unique_ptr<Source> function();
SHMTRACE_SOURCES(SHMTRACE_DECLARE_SOURCE)

namespace {

bool is_interposer(const MarkerGroup* group) { return group != nullptr && group->interposes != nullptr; }

// One warning for all interposers; empty if the loader will preload them.
std::string obstacle_to(const std::vector<const MarkerGroup*>& interposers, const std::string& program) {
  // A program of another architecture is explained after the recording.
  if (interposers.empty() || !why_foreign(program).empty()) return {};
  const std::string why = why_no_preload(program);
  if (why.empty()) return {};
  std::vector<std::string> subjects;
  subjects.reserve(interposers.size());
  for (const MarkerGroup* group : interposers) subjects.emplace_back(group->interposes);
  return fmt::format(
      "cannot record the {} of {}: {}, so it takes no preload; {}", base::join(subjects, " and "), program,
      why, why == "it is static" ? "link it dynamically" : "run a plain copy of it, or record as its owner");
}

}  // namespace

Sources::Sources() {
#define SHMTRACE_MAKE_SOURCE(function) sources_.push_back(function());
  SHMTRACE_SOURCES(SHMTRACE_MAKE_SOURCE)
}

Sources Sources::of_kernel() {
  Sources chosen;
  std::erase_if(chosen.sources_, [](const auto& source) { return !source->is_of_kernel(); });
  return chosen;
}

std::string Sources::interposer_options(std::string_view separator) const {
  std::vector<std::string> options;
  for (const auto& source : sources_) {
    if (is_interposer(source->markers())) options.emplace_back(source->markers()->option);
  }
  return base::join(options, separator);
}

void Sources::define(base::Command& command) {
  for (const auto& source : sources_) source->define(command);
  if (interposer_options("").empty()) return;
  command.number_option("--stack-depth", "N", stack_depth_,
                        fmt::format("Frames in the call stacks of {}; 1 is the caller alone. Default: {}.",
                                    interposer_options(" and "), shm::kDefaultStackDepth),
                        {1, shm::kMaxStackDepth});
}

void Sources::check_options() const {
  for (const auto& source : sources_) source->check_options();
  if (stack_depth_ != 0 && interposers().empty())
    throw std::invalid_argument(fmt::format("--stack-depth needs {}", interposer_options(" or ")));
}

std::vector<Source*> Sources::wanted() const {
  std::vector<Source*> chosen;
  for (const auto& source : sources_) {
    if (source->wanted()) chosen.push_back(source.get());
  }
  return chosen;
}

std::vector<const MarkerGroup*> Sources::groups() const {
  std::vector<const MarkerGroup*> groups;
  for (const Source* source : wanted()) {
    if (source->markers() != nullptr) groups.push_back(source->markers());
  }
  std::ranges::stable_partition(groups, is_interposer);
  return groups;
}

std::vector<const MarkerGroup*> Sources::interposers() const {
  std::vector<const MarkerGroup*> chosen = groups();
  std::erase_if(chosen, [](const MarkerGroup* group) { return !is_interposer(group); });
  return chosen;
}

Plan Sources::plan(const Target& target) const {
  Plan plan;
  for (Source* source : wanted()) source->plan(target, plan);
  plan.function_settings.stack_depth = static_cast<uint16_t>(stack_depth_);
  if (std::string obstacle = obstacle_to(interposers(), target.program); !obstacle.empty())
    plan.obstacles.push_back(std::move(obstacle));
  return plan;
}

std::vector<std::unique_ptr<KernelFeed>> Sources::open(const Target& target) const {
  std::vector<std::unique_ptr<KernelFeed>> feeds;
  for (Source* source : wanted()) {
    if (auto feed = source->open(target)) feeds.push_back(std::move(feed));
  }
  return feeds;
}

std::string Sources::next_commands(const std::string& directory) const {
  std::vector<std::string> commands;
  for (const Source* source : wanted()) {
    if (const char* option = source->report_option())
      commands.push_back(fmt::format("shmtrace report {} {}", option, directory));
  }
  if (commands.empty()) return fmt::format("shmtrace print {0}, or shmtrace report {0}", directory);
  return base::join(commands, ", or ");
}

const MarkerGroup* missing_group(std::string_view pattern, const std::vector<std::string>& names) {
  const Sources sources;
  for (const auto& source : sources.all()) {
    const MarkerGroup* group = source->markers();
    const auto is_in = [&](std::string_view name) { return name.starts_with(group->prefix); };
    if (group != nullptr && is_in(pattern) && std::ranges::none_of(names, is_in)) return group;
  }
  return nullptr;
}

}  // namespace shmtrace::collector
