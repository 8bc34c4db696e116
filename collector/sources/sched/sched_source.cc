// The source behind --sched: context switches, from the kernel's perf events.
#include <fmt/core.h>

#include <stdexcept>

#include "base/log.h"
#include "collector/sources/program_file.h"
#include "collector/sources/sched/sched_feed.h"
#include "collector/sources/source.h"

namespace shmtrace::collector {
namespace {

class SchedSource final : public Source {
 public:
  void define(base::Command& command) override {
    command.flag(kSchedOption, wanted_, "Record when threads run, are preempted and sleep.");
  }
  bool wanted() const override { return wanted_; }
  bool is_of_kernel() const override { return true; }

  void plan(const Target& target, Plan& plan) override {
    // The runtime gives the trace the processes' names and command lines.
    plan.needs_runtime = true;
    plan.unfiltered.emplace_back(kSchedOption);
    if (const std::string why = why_privileged(target.program); !why.empty()) {
      plan.obstacles.push_back(fmt::format(
          "--sched cannot follow {}: {}, and the kernel hides such a program", target.program, why));
    }
  }

  std::unique_ptr<KernelFeed> open(const Target& target) override {
    try {
      return std::make_unique<SchedFeed>(target.pid);
    } catch (const std::runtime_error& error) {
      base::log_warning(fmt::format("recording without --sched: {}", error.what()));
      refused_ = true;
      return nullptr;
    }
  }

  const char* report_option() const override { return refused_ ? nullptr : kSchedOption; }

 private:
  bool wanted_ = false;
  bool refused_ = false;
};

}  // namespace

std::unique_ptr<Source> sched_source() { return std::make_unique<SchedSource>(); }

}  // namespace shmtrace::collector
