#include "ctl/record/review.h"

#include <algorithm>

#include "base/log.h"
#include "base/suggest.h"
#include "ctl/record/preloads.h"
#include "ctl/record/reach.h"
#include "shm/event_names.h"
#include "shm/view/advice.h"

namespace shmtrace::ctl {
namespace {

using base::log_warning;

// `group` is like "malloc:*".
bool is_in_group(std::string_view pattern, std::string_view group) {
  return pattern.starts_with(group.substr(0, group.size() - 1));
}

bool has_span(const shm::SegmentFile& file) {
  return std::ranges::any_of(shm::Catalogue(file.segment()).markers(), [](const shm::Marker& marker) {
    return marker.shape.kind == shm::MarkerKind::kBegin || marker.shape.kind == shm::MarkerKind::kScope;
  });
}

std::string nearest(const std::string& pattern, const std::vector<std::string>& names) {
  return base::did_you_mean(base::nearest_names(pattern, names));
}

}  // namespace

RuleRequest RecordOptions::full_rule() const {
  RuleRequest full = rule;
  if (full.patterns.empty()) full.patterns = {"*"};
  return full;
}

RuleRequest RecordOptions::narrowing() const {
  RuleRequest part{{}, 0, rule.filter, rule.sample};
  for (const std::string& group : resources.patterns()) {
    for (const std::string& pattern : rule.patterns) {
      if (rule.is_selective() && is_in_group(pattern, group)) part.patterns.push_back(pattern);
    }
  }
  return part;
}

Review::Review(const RecordOptions& options, std::string program, Suggest suggest)
    : options_(options),
      program_(std::move(program)),
      suggest_(std::move(suggest)),
      takes_every_call_(options.full_rule().takes_every_call()),
      check_(options.full_rule().patterns, options.rule.selector()->filter, options.rule.least_level()),
      hooks_({std::string(shm::kFunctionMarker)}, {}) {}

void Review::check_process(int32_t pid, const shm::SharedDirectory& directory,
                           const std::vector<std::unique_ptr<shm::SegmentFile>>& files) {
  pid_ = pid;
  for (const auto& file : files) check_.observe(*file);
  check_.require_usable_filter();
  const std::string cause = files.empty() ? why_out_of_reach(pid, directory) : "";
  for (const std::string& pattern : options_.resources.patterns()) {
    PatternCheck group({pattern}, {});
    for (const auto& file : files) group.observe(*file);
    if (!group.all_matched())
      throw std::runtime_error(cause.empty() ? ResourceOptions::explain_no_preload(pattern, pid) : cause);
  }
  out_of_reach_ = !cause.empty();
  if (out_of_reach_) log_warning(cause);
}

void Review::warn_of_options() const {
  if (!options_.rule.is_selective()) return;
  if (options_.resources.sched)
    log_warning("--filter and --sample do not apply to --sched; filter when reading");
  const RuleRequest narrowing = options_.narrowing();
  for (const std::string& group : options_.resources.patterns()) {
    if (std::ranges::any_of(narrowing.patterns,
                            [&](const std::string& pattern) { return is_in_group(pattern, group); }))
      continue;
    log_warning("--filter and --sample do not apply to " + std::string(missing_group(group)->option) +
                ", whose report needs every event; filter when reading, or name with -e the markers that "
                "they are for");
  }
}

void Review::observe(const shm::SegmentFile& file) {
  check_.observe(file);
  if (options_.functions.wanted() || takes_every_call_) hooks_.observe(file);
  if (options_.functions.wanted() || !options_.resources.patterns().empty()) namespaces_.observe(file);
  if (options_.functions.min_duration_ns != 0 && !saw_span_) saw_span_ = has_span(file);
}

// A marker's name has one colon, and a C++ function's has none or two together.
bool Review::names_a_function(const std::string& pattern) const {
  const size_t colon = pattern.find(':');
  return pattern != "*" && (colon == std::string::npos || colon == pattern.find("::")) &&
         (options_.functions.wanted() || calls_hooks(program_));
}

std::string Review::hint_for(const std::string& pattern, const std::vector<std::string>& names) const {
  if (pattern.find(',') != std::string::npos) return suggest_(pattern, names);
  if (names_a_function(pattern))
    return "; -e chooses markers: for functions, use --only " + shm::shell_word(pattern);
  const HookGroup* group = missing_group(pattern, names);
  if (group == nullptr || pid_ != 0) return suggest_(pattern, names);
  const auto is_named = [&](const std::string& given) { return is_in_group(pattern, given); };
  const bool given = std::ranges::any_of(options_.resources.patterns(), is_named) ||
                     (options_.functions.wanted() && is_named(shm::names::kFunctionGlob));
  return given ? "; " + std::string(group->option) + " did not reach the program"
               : "; add " + std::string(group->option);
}

std::string Review::why_no_process() const {
  if (pid_ != 0) {
    return "process " + std::to_string(pid_) +
           " has no segment, so it is probably not linked with libshmtrace; record it as a command, with "
           "--functions, --malloc or --locks";
  }
  if (std::string cause = why_program_is_untraced(program_); !cause.empty()) return cause;
  return "the command ran no program linked with libshmtrace (see --functions, --malloc and --locks), or it "
         "changed user (see --user) or cleared its environment";
}

void Review::warn_of_patterns() const {
  const auto hint = [&](const std::string& pattern, const std::vector<std::string>& names) {
    return hint_for(pattern, names);
  };
  const auto has_hint = [&](const std::string& pattern) { return !hint_for(pattern, {}).empty(); };
  if (!check_.saw_any_process() && !std::ranges::all_of(check_.unmatched_patterns(), has_hint)) {
    log_warning("nothing was recorded: " + why_no_process());
    return;
  }
  for (const std::string& warning : check_.unmatched(" in the recorded processes", hint))
    log_warning(warning);
}

void Review::warn_of_outcome(const trace::FunctionPatterns& patterns, bool empty) const {
  const bool functions = options_.functions.wanted();
  const bool has_hooks = hooks_.all_matched();
  const bool has_preloads = functions || options_.resources.wanted();
  const bool fell_short = empty || (functions && !has_hooks) || !options_.resources.patterns().empty();
  const std::string escape =
      pid_ == 0 && fell_short ? why_command_escapes(options_.command, program_, has_preloads) : "";
  if (!escape.empty()) log_warning(escape);
  // Any other advice would lead away from the cause.
  if (!escape.empty() || (out_of_reach_ && !check_.saw_any_process())) return;

  const std::string of_namespaces = namespaces_.warning();
  if (!of_namespaces.empty()) log_warning(of_namespaces);
  if (functions && !has_hooks && of_namespaces.empty()) log_warning(explain_no_hooks(program_));
  if (has_hooks) {
    for (const std::string& warning : unmatched_warnings(patterns, nearest)) log_warning(warning);
  }
  if (has_hooks && options_.rule.is_selective()) {
    log_warning(std::string(kCallsAreNotSelected) +
                "; for fewer calls, use --only, --hide, --depth or --min-duration");
  }
  if (saw_span_) {
    log_warning(
        "--min-duration cuts function calls, not spans; for those, give it to 'shmtrace print' or "
        "'shmtrace report'");
  }
  if (!has_preloads || !options_.rule.patterns.empty()) warn_of_patterns();
  if (const std::string problem = check_.filter_problem(); !problem.empty()) log_warning(problem);
}

}  // namespace shmtrace::ctl
