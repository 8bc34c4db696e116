// The source behind --profile and --off-cpu: samples of call stacks, from the kernel's perf events.
#include <fmt/core.h>

#include <stdexcept>
#include <vector>

#include "base/log.h"
#include "collector/sources/perf/proc_files.h"
#include "collector/sources/profile/profile_feed.h"
#include "collector/sources/program_file.h"
#include "collector/sources/source.h"
#include "shm/text.h"

namespace shmtrace::collector {
namespace {

// 0 if the kernel has no such setting.
uint64_t kernel_setting(const char* name) {
  char text[24];
  const std::string path = fmt::format("/proc/sys/kernel/{}", name);
  return shm::leading_number({text, shm::read_file(path.c_str(), text, sizeof text)});
}

// Why this user cannot read the stacks of sleepers through /proc; empty if it can.
std::string why_sleepers_are_hidden(int32_t pid) {
  const uint64_t scope = kernel_setting("yama/ptrace_scope");
  // At 1, Yama still lets us read a command, which is our descendant.
  if (pid == 0 ? scope < 2 : !proc_file_text(pid, "syscall").empty()) return {};
  if (scope == 0) return "this user may not debug the process; record as root";
  return fmt::format(
      "kernel.yama.ptrace_scope is {}; record as root, or run: sudo sysctl "
      "kernel.yama.ptrace_scope=0",
      scope);
}

class ProfileSource final : public Source {
 public:
  void define(base::Command& command) override {
    command.flag(kProfileOption, wanted_, "Sample call stacks. It changes nothing in the program.");
    command.flag("--off-cpu", off_cpu_, "With --profile: also record the stacks in which threads sleep.");
    details_ = {
        command.number_option(
            "--profile-rate", "HZ", settings_.rate_hz,
            fmt::format("Samples for each second on a CPU. Default: {}.", settings_.rate_hz), {1, 50'000}),
        command.size_option("--profile-stack", "SIZE", settings_.stack_bytes,
                            fmt::format("How much of the stack a sample covers, up to 64K. Default: {}K.",
                                        settings_.stack_bytes / 1024),
                            {1024, 65536})};
  }

  void check_options() const override {
    for (const base::Argument& option : details_) {
      if (option.given() && !wanted())
        throw std::invalid_argument(fmt::format("{} needs {}", option.name(), kProfileOption));
    }
  }
  bool wanted() const override { return wanted_ || off_cpu_; }
  bool is_of_kernel() const override { return true; }

  void plan(const Target& target, Plan& plan) override {
    plan.unfiltered.emplace_back(kProfileOption);
    if (const std::string why = why_privileged(target.program); !why.empty()) {
      plan.obstacles.push_back(fmt::format(
          "--profile cannot follow {}: {}, and the kernel hides such a program", target.program, why));
    }
  }

  std::unique_ptr<KernelFeed> open(const Target& target) override {
    using enum ProfileSettings::Sleeps;
    settings_.includes_kernel = may_sample_kernel();
    settings_.sleeps = !off_cpu_ ? kIgnored : settings_.includes_kernel ? kBySwitches : kBySampling;
    limit_rate();
    try {
      auto feed = std::make_unique<ProfileFeed>(target.pid, settings_);
      if (const std::string why = settings_.sleeps == kBySampling ? why_sleepers_are_hidden(target.pid) : "";
          !why.empty())
        base::log_warning(fmt::format("--off-cpu gets the time asleep, but not its stacks: {}", why));
      if (!settings_.includes_kernel)
        base::log_info("time in the kernel is not sampled; that needs root, or kernel.perf_event_paranoid=1");
      return feed;
    } catch (const std::runtime_error& error) {
      base::log_warning(fmt::format("recording without --profile: {}", error.what()));
      refused_ = true;
      return nullptr;
    }
  }

  const char* report_option() const override { return refused_ ? nullptr : kProfileOption; }

 private:
  // Near its limit, the kernel would skip samples at each tick.
  void limit_rate() {
    const uint64_t limit = kernel_setting("perf_event_max_sample_rate");
    if (limit < 2 || settings_.rate_hz <= limit / 2) return;
    settings_.rate_hz = limit / 2;
    base::log_warning(fmt::format("sampling at only {} Hz, since kernel.perf_event_max_sample_rate is {}",
                                  settings_.rate_hz, limit));
  }

  bool wanted_ = false;
  bool off_cpu_ = false;
  bool refused_ = false;
  ProfileSettings settings_;
  std::vector<base::Argument> details_;
};

}  // namespace

std::unique_ptr<Source> profile_source() { return std::make_unique<ProfileSource>(); }

}  // namespace shmtrace::collector
