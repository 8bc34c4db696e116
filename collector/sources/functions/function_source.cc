// The source behind --functions and its filters: calls of functions built with -finstrument-functions.
#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "base/log.h"
#include "base/suggest.h"
#include "collector/drain/timeline.h"
#include "collector/patch/patcher.h"
#include "collector/sources/preloads.h"
#include "collector/sources/program_file.h"
#include "shm/event_names.h"
#include "shm/view/advice.h"
#include "trace/symbols/elf_file.h"

namespace shmtrace::collector {
namespace {

constexpr MarkerGroup kCallMarkers{
    .prefix = shm::names::kFunctionGroup,
    .pattern = shm::kFunctionMarker.data(),
    .option = "--functions",
    .library = kRuntimeLibrary,
    .to_start = "build the program with -finstrument-functions, and link it with libshmtrace or start it"};

template <class Test>
bool has_marker(const shm::SegmentFile& file, Test test) {
  return std::ranges::any_of(shm::Catalogue(file.segment()).markers(), test);
}

// Says what is missing when no process has called a hook. `program` is empty for a running process.
std::string why_no_calls(const std::string& program) {
  constexpr char kRebuild[] = "build the program with -finstrument-functions";
  if (program.empty()) return how_to_start(kCallMarkers);
  const auto elf = trace::ElfFile::open(program);
  if (elf == nullptr || elf->defines(kRuntimeSymbol)) return kRebuild;
  if (const std::string why = why_no_preload(program); !why.empty()) {
    return fmt::format("{}; {}, so {}", kRebuild, why,
                       elf->has_interpreter() ? "it takes no preload" : "link it with libshmtrace.a too");
  }
  return elf->defines(kEntryHook) ? fmt::format("the program has its own {}", kEntryHook) : kRebuild;
}

void warn_of_unmatched(const trace::FunctionPatterns& patterns) {
  const std::vector<std::string> unmatched = patterns.unmatched();
  if (unmatched.empty()) return;
  const std::vector<std::string> names = patterns.names_seen();
  for (const std::string& pattern : unmatched) {
    // Parameters and template arguments have commas of their own.
    const bool is_list = pattern.find(',') < pattern.find_first_of("(<");
    std::string hint = is_list ? "; a comma does not separate patterns: repeat --only or --hide"
                               : base::did_you_mean(base::nearest_names(pattern, names));
    if (const std::string obstacle = patterns.obstacle_for(pattern); hint.empty() && !obstacle.empty())
      hint = "; " + obstacle;
    base::log_warning(fmt::format("no function, module or source file matches '{}'{}", pattern, hint));
  }
}

class FunctionSource final : public Source {
 public:
  void define(base::Command& command) override {
    command.flag(kCallMarkers.option, functions_,
                 "Record the calls of functions built with -finstrument-functions.");
    command.option("--only", "GLOB", only_,
                   "Only these functions, modules or source files, and what they call.");
    command.option("--hide", "GLOB", hide_, "Leave these out, but keep what they call.");
    command.number_option("--depth", "N", depth_, "Only so many levels of calls.", {1, shm::kMaxDepthLimit});
    command.duration_option("--min-duration", "T", min_duration_ns_,
                            "Only the function calls that take at least this long. It does not cut spans.");
  }

  // Any of the filters implies --functions, unless there is --patch for it to apply to.
  bool wanted() const override {
    return functions_ || has_patches_ || has_patterns() || depth_ != 0 || min_duration_ns_ != 0;
  }
  const MarkerGroup* markers() const override { return &kCallMarkers; }

  void plan(const Target& /*target*/, Plan& plan) override {
    plan.needs_runtime = true;
    if (plan.patcher != nullptr && !plan.patcher->planner().request().patterns.empty()) {
      has_patches_ = true;
      plan.patcher->planner().narrow(hide_, functions_);
      // A hidden function is not patched, so only hooks still have to be judged.
      if (!functions_) hide_.clear();
    }
    shm::FunctionSettings& settings = plan.function_settings;
    settings.has_tables = has_patterns() ? 1 : 0;
    settings.has_roots = only_.empty() ? 0 : 1;
    settings.depth = static_cast<uint32_t>(depth_);
    settings.min_ns = min_duration_ns_;
    settings.min_ticks = min_duration_ns_ != 0 ? Timeline().ticks_in(min_duration_ns_) : 0;
    if (has_patterns()) plan.function_patterns = &patterns_.emplace(only_, hide_);
  }

  void observe(const Target& target, const shm::SegmentFile& file) override {
    if (!saw_hooks_ && (wanted() || target.takes_every_call))
      saw_hooks_ =
          has_marker(file, [](const shm::Marker& marker) { return marker.name == shm::kFunctionMarker; });
    if (saw_span_ || min_duration_ns_ == 0) return;
    saw_span_ = has_marker(file, [](const shm::Marker& marker) {
      const shm::MarkerKind kind = marker.shape.kind;
      return (kind == shm::MarkerKind::kBegin || kind == shm::MarkerKind::kScope) &&
             marker.entry->ever_enabled.load() != 0;
    });
  }

  bool found_nothing() const override { return wanted() && !saw_hooks_ && !has_patches_; }

  void review(const Target& target, bool cause_is_known) const override {
    if (found_nothing() && !cause_is_known)
      base::log_warning(fmt::format("no function was traced: {}", why_no_calls(target.program)));
    if (saw_hooks_ && patterns_) warn_of_unmatched(*patterns_);
    if (saw_hooks_ && target.is_selective) {
      base::log_warning(fmt::format("{}; for fewer calls, use --only, --hide, --depth or --min-duration",
                                    shm::kCallsAreNotSelected));
    }
    if (saw_span_) {
      base::log_warning(
          "--min-duration cuts function calls, not spans; for those, give it to 'shmtrace print' or "
          "'shmtrace report'");
    }
  }

  // A marker's name has one colon, and a C++ function's has none or two together.
  std::string hint_for(const Target& target, const std::string& pattern) const override {
    const size_t colon = pattern.find(':');
    const bool names_function = pattern != "*" && (colon == std::string::npos || colon == pattern.find("::"));
    if (!names_function || (!wanted() && !calls_hooks(target.program))) return {};
    return fmt::format("; -e chooses markers: for functions, use --only {}", shm::shell_word(pattern));
  }

 private:
  bool has_patterns() const { return !only_.empty() || !hide_.empty(); }

  bool functions_ = false;
  bool has_patches_ = false;
  std::vector<std::string> only_;
  std::vector<std::string> hide_;
  uint64_t depth_ = 0;
  uint64_t min_duration_ns_ = 0;
  std::optional<trace::FunctionPatterns> patterns_;
  bool saw_hooks_ = false;
  bool saw_span_ = false;
};

}  // namespace

std::unique_ptr<Source> function_source() { return std::make_unique<FunctionSource>(); }

}  // namespace shmtrace::collector
