// Words `record`'s warnings about options, patterns and processes.
#include "ctl/record/review.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/words.h"
#include "collector/sources/preloads.h"
#include "ctl/record/reach.h"

namespace shmtrace::ctl {
namespace {

using base::log_warning;
using collector::MarkerGroup;

}  // namespace

RuleRequest RecordOptions::full_rule() const {
  RuleRequest full = rule;
  if (full.patterns.empty()) full.patterns = {"*"};
  return full;
}

RuleRequest RecordOptions::narrowing() const {
  RuleRequest part{{}, 0, rule.filter, rule.sample};
  for (const MarkerGroup* group : sources.interposers()) {
    for (const std::string& pattern : rule.patterns) {
      if (rule.is_selective() && pattern.starts_with(group->prefix)) part.patterns.push_back(pattern);
    }
  }
  return part;
}

Review::Review(const RecordOptions& options, collector::Target target, Suggest suggest)
    : options_(options),
      target_(std::move(target)),
      suggest_(std::move(suggest)),
      check_(options.full_rule().patterns, options.rule.selector()->filter, options.rule.least_level()) {}

void Review::check_process(const shm::SharedDirectory& directory,
                           const std::vector<std::unique_ptr<shm::SegmentFile>>& files) {
  for (const auto& file : files) check_.observe(*file);
  check_.require_usable_filter();
  const std::string cause = files.empty() ? why_out_of_reach(target_.pid, directory) : "";
  for (const MarkerGroup* group : options_.sources.interposers()) {
    PatternCheck markers({group->pattern}, {});
    for (const auto& file : files) markers.observe(*file);
    if (markers.all_matched()) continue;
    if (!cause.empty()) throw std::runtime_error(cause);
    throw std::runtime_error(
        fmt::format("process {} has no markers '{}'; add --attach, {}, or record it as a command",
                    target_.pid, group->pattern, collector::how_to_start(*group)));
  }
  for (const collector::Source* source : options_.sources.wanted()) {
    for (const auto& file : files) source->check_process(*file);
  }
  out_of_reach_ = files.empty();
  why_out_of_reach_ = cause;
  for (const auto& source : options_.sources.all()) {
    if (out_of_reach_ && why_out_of_reach_.empty()) why_out_of_reach_ = source->why_unreached(target_.pid);
  }
}

void Review::tell_of_reach() const {
  if (!out_of_reach_) return;
  std::vector<std::string> of_kernel;
  bool wants_kernel = false;
  for (const collector::Source* source : options_.sources.wanted()) {
    wants_kernel |= source->is_of_kernel();
    if (source->is_of_kernel() && source->report_option() != nullptr)
      of_kernel.emplace_back(source->report_option());
  }
  const std::string cause =
      !why_out_of_reach_.empty()
          ? why_out_of_reach_
          : fmt::format("process {} has no segment, so it is probably not linked with libshmtrace",
                        target_.pid);
  if (!of_kernel.empty())
    return base::log_info(
        fmt::format("recording {}, but no markers or functions: {}", base::list_of(of_kernel, "and"), cause));
  if (wants_kernel) throw std::runtime_error(fmt::format("there is nothing else to record: {}", cause));
  if (!why_out_of_reach_.empty()) return log_warning(cause);
  log_warning(fmt::format(
      "{}, and only children that it starts can have events; --profile and --sched work on any process, and "
      "--malloc and --locks with --attach",
      cause));
}

void Review::warn_of_options(const collector::Plan& plan) const {
  if (!options_.rule.is_selective()) return;
  for (const std::string& option : plan.unfiltered)
    log_warning(fmt::format("--filter and --sample do not apply to {}; filter when reading", option));
  for (const MarkerGroup* group : options_.sources.interposers()) {
    const auto is_in_group = [&](const std::string& pattern) { return pattern.starts_with(group->prefix); };
    if (std::ranges::any_of(options_.rule.patterns, is_in_group)) continue;
    log_warning(
        fmt::format("--filter and --sample do not apply to {}, whose report needs every event; filter when "
                    "reading, or name with -e the markers that they are for",
                    group->option));
  }
}

void Review::observe(const shm::SegmentFile& file) {
  check_.observe(file);
  if (!options_.sources.groups().empty()) namespaces_.observe(file);
  for (const auto& source : options_.sources.all()) source->observe(target_, file);
}

std::string Review::hint_for(const std::string& pattern, const std::vector<std::string>& names) const {
  if (pattern.find(',') != std::string::npos) return suggest_(pattern, names);
  for (const auto& source : options_.sources.all()) {
    if (std::string hint = source->hint_for(target_, pattern); !hint.empty()) return hint;
  }
  const MarkerGroup* group = collector::missing_group(pattern, names);
  if (group == nullptr || target_.pid != 0) return suggest_(pattern, names);
  const bool given = std::ranges::count(options_.sources.groups(), group) != 0;
  return given ? fmt::format("; {} did not reach the program", group->option)
               : fmt::format("; add {}", group->option);
}

std::string Review::why_no_process() const {
  if (std::string cause = why_program_is_untraced(target_.program); !cause.empty()) return cause;
  return "the command ran no program linked with libshmtrace (see --profile, --functions, --malloc, "
         "--locks and --lttng), or it changed user (see --user) or cleared its environment";
}

void Review::warn_of_patterns() const {
  const auto hint = [&](const std::string& pattern, const std::vector<std::string>& names) {
    return hint_for(pattern, names);
  };
  const auto has_hint = [&](const std::string& pattern) { return !hint_for(pattern, {}).empty(); };
  if (!check_.saw_any_process() && !std::ranges::all_of(check_.unmatched_patterns(), has_hint)) {
    log_warning(fmt::format("nothing was recorded: {}", why_no_process()));
    return;
  }
  for (const std::string& warning : check_.unmatched(" in the recorded processes", hint))
    log_warning(warning);
}

void Review::warn_of_outcome(bool empty) const {
  const collector::Sources& sources = options_.sources;
  const bool has_preloads = !sources.wanted().empty();
  const bool fell_short = empty || !sources.interposers().empty() ||
                          std::ranges::any_of(sources.wanted(), &collector::Source::found_nothing);
  const std::string escape = target_.pid == 0 && fell_short
                                 ? why_command_escapes(options_.command, target_.program, has_preloads)
                                 : "";
  if (!escape.empty()) log_warning(escape);
  // Once the cause is known, further advice would only distract from it.
  if (!escape.empty() || (out_of_reach_ && !check_.saw_any_process())) return;

  const std::string of_namespaces = namespaces_.warning();
  if (!of_namespaces.empty()) log_warning(of_namespaces);
  for (const auto& source : sources.all()) source->review(target_, !of_namespaces.empty());
  if (!has_preloads || !options_.rule.patterns.empty()) warn_of_patterns();
  if (const std::string problem = check_.filter_problem(); !problem.empty()) log_warning(problem);
  if (!check_.difference_from_lttng().empty()) log_warning(check_.difference_from_lttng());
}

}  // namespace shmtrace::ctl
