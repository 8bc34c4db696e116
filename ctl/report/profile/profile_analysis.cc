// report --profile: where the profiler's samples found threads running, or with --off-cpu asleep.
#include <fmt/core.h>

#include <deque>
#include <optional>
#include <stdexcept>

#include "ctl/report/analysis.h"
#include "ctl/report/profile/profile_tables.h"
#include "trace/query/resources.h"

namespace shmtrace::ctl {
namespace {

class ProfileAnalysis final : public Analysis {
 public:
  Definition define(base::Command& command) override {
    command.example("shmtrace report --profile --within http:request --min-duration 10ms trace");
    return {"--profile",
            command.flag("--profile", is_chosen_,
                         "Self and total time of each function, from the profiler's samples. It goes with "
                         "--tree, --callers, --diff and --within."),
            {command.flag("--off-cpu", off_cpu_, "With --profile: where threads slept, and for how long.")},
            true,
            {"--tree", "--callers", "--sort"}};
  }

  void read(const ReportRequest& request) override {
    request_ = &request;
    check_options();
    trace::Selection selection = request.selection;
    if (!request.diff) return read_run("the trace", selection);
    for (const std::string& directory : request.selection.directories) {
      selection.directories = {directory};
      read_run(fmt::format("'{}'", directory), selection);
    }
  }

  void write(Rows& rows) override {
    const SampleSums& sums = *runs_.back().sums;
    if (request_->diff) {
      const SampleSums& before = *runs_[0].sums;
      rows.paragraph(fmt::format("before: {}\nafter: {}\n", before.summary(), sums.summary()));
      return write_sampled_diff(rows, before, sums, order());
    }
    if (sums.all().samples != 0) rows.paragraph(sums.summary() + "\n");
    if (request_->callers) return write_sampled_callers(rows, sums, *request_->callers);
    request_->tree ? write_sampled_tree(rows, sums) : write_sampled_functions(rows, sums, order());
  }

  int finish() override {
    if (!off_cpu_ && runs_[0].sums->lacks_kernel() != runs_.back().sums->lacks_kernel())
      log_warning(
          "only one of the traces has the time in the kernel, so [kernel] and its callers' totals cannot be "
          "compared");
    int status = 0;
    for (Run& run : runs_) {
      run.sums->warn_of_doubts(run.name);
      status |= run.sums->reader().finish();
    }
    return status;
  }

 private:
  struct Run {
    std::string name;
    std::optional<SampleSums> sums;
  };

  std::string order() const { return request_->sort.value_or("self"); }

  void check_options() const {
    trace::Selection of_samples = request_->selection;  // --hide and --depth act on their frames.
    of_samples.hidden.clear();
    of_samples.depth = 0;
    of_samples.require_fit_for_samples();
    if (int{request_->tree} + int{request_->callers.has_value()} + int{request_->diff} > 1)
      throw std::invalid_argument("give only one of --tree, --callers and --diff");
    if (request_->diff && request_->selection.directories.size() != 2)
      throw std::invalid_argument("--profile --diff compares two traces: give BEFORE and AFTER");
    if (request_->sort && (request_->tree || request_->callers))
      throw std::invalid_argument("--sort is not for --tree or --callers, which are ordered by total time");
    if (order() != "self" && order() != "total" && order() != "name")
      throw std::invalid_argument("with --profile, --sort takes self, total or name");
  }

  void read_run(std::string name, const trace::Selection& selection) {
    Run& run = runs_.emplace_back();
    run.name = std::move(name);
    if (run.sums.emplace(selection, off_cpu_).all().samples != 0) return;
    using enum trace::Resource;
    trace::explain_absence(off_cpu_ ? kSleepSamples : kCpuSamples, run.sums->reader());
  }

  bool is_chosen_ = false;
  bool off_cpu_ = false;
  const ReportRequest* request_ = nullptr;
  std::deque<Run> runs_;
};

}  // namespace

std::unique_ptr<Analysis> profile_analysis() { return std::make_unique<ProfileAnalysis>(); }

}  // namespace shmtrace::ctl
