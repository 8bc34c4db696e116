// The source behind --patch, --probe and --usdt: patches ordinary builds, through libshmtrace-patch.so.
#include <fmt/core.h>

#include <optional>
#include <stdexcept>

#include "base/log.h"
#include "collector/patch/patcher.h"
#include "collector/patch/probe_plans.h"
#include "collector/sources/program_file.h"
#include "collector/sources/source.h"
#include "shm/event_names.h"

namespace shmtrace::collector {
namespace {

#if defined(__x86_64__)
constexpr bool kCanPatch = true;
#else
constexpr bool kCanPatch = false;
#endif

constexpr MarkerGroup kPatchedCalls{.prefix = shm::names::kFunctionGroup,
                                    .pattern = shm::kFunctionMarker.data(),
                                    .option = "--patch",
                                    .library = shm::kPatchLibrary};

class PatchSource final : public Source {
 public:
  void define(base::Command& command) override {
    command.option("--patch", "GLOB", patterns_,
                   "Record the calls of these functions, modules or source files, in any build.");
    command.option(
        "--probe", "SPEC", probes_,
        "Record a function as a span with its arguments, like 'open(path: str, flags: i32) -> i32'.");
    command.option(
        "--usdt", "SPEC", usdts_,
        "Record these USDT probes: a glob, or one with its arguments, like 'db:query__start(sql: str)'.");
  }

  void check_options() const override {
    if (wanted() && !kCanPatch) {
      throw std::invalid_argument(
          fmt::format("{} works only on x86-64; here, use --profile, or build with -finstrument-functions "
                      "for --functions",
                      option()));
    }
    for (const std::string& pattern : patterns_) {
      if (pattern.empty() || pattern.ends_with(':'))
        throw std::invalid_argument("a pattern for --patch is empty");
    }
  }

  bool wanted() const override { return !patterns_.empty() || !probes_.empty() || !usdts_.empty(); }

  const MarkerGroup* markers() const override { return patterns_.empty() ? nullptr : &kPatchedCalls; }

  void plan(const Target& target, Plan& plan) override {
    PatchRequest request{patterns_, {}, {}};
    for (const std::string& probe : probes_) request.probes.push_back(parse_probe(probe));
    for (const std::string& usdt : usdts_) request.usdts.push_back(parse_usdt(usdt));
    if (target.pid != 0 && !target.attaches) {
      throw std::invalid_argument(fmt::format(
          "{} has to load a library into process {}: allow that with --attach, or record it as a command",
          option(), target.pid));
    }
    if (!probes_.empty()) plan.included.push_back(std::string(kProbeGroup) + "*");
    for (const ProbeSpec& spec : request.usdts) {
      for (std::string& pattern : usdt_marker_patterns(spec)) plan.included.push_back(std::move(pattern));
    }
    plan.needs_runtime = true;
    plan.patcher = &patcher_.emplace(std::move(request));

    // A program of another architecture is explained after the recording.
    const std::string why =
        target.pid == 0 && why_foreign(target.program).empty() ? why_no_preload(target.program) : "";
    has_obstacle_ = !why.empty();
    if (has_obstacle_)
      plan.obstacles.push_back(
          fmt::format("cannot patch {}: {}, so it takes no preload; try --profile", target.program, why));
  }

  void observe(const Target& /*target*/, const shm::SegmentFile& file) override {
    if (patcher_) patcher_->forget(file);
  }

  bool found_nothing() const override { return patcher_ && !patcher_->has_served(); }

  void review(const Target& target, bool cause_is_known) const override {
    if (!patcher_) return;
    if (found_nothing()) {
      if (!cause_is_known && !has_obstacle_ && target.pid == 0)
        base::log_warning(fmt::format("nothing was patched: no process loaded {} and waited for its patches",
                                      shm::kPatchLibrary));
      return;
    }
    for (const std::string& line : patcher_->planner().complaints()) base::log_warning(line);
    for (const std::string& line : patcher_->tally().warnings()) base::log_warning(line);
    if (const std::string summary = patcher_->tally().summary(); !summary.empty())
      (patcher_->tally().has_patched_any() ? base::log_info : base::log_warning)(summary);
    if (target.attaches && patcher_->tally().lacks_landing()) {
      base::log_info("more can be patched if the program is recorded as a command");
    }
  }

 private:
  const char* option() const {
    return !patterns_.empty() ? "--patch" : !probes_.empty() ? "--probe" : "--usdt";
  }

  std::vector<std::string> patterns_;
  std::vector<std::string> probes_;
  std::vector<std::string> usdts_;
  std::optional<Patcher> patcher_;
  bool has_obstacle_ = false;
};

}  // namespace

std::unique_ptr<Source> patch_source() { return std::make_unique<PatchSource>(); }

}  // namespace shmtrace::collector
