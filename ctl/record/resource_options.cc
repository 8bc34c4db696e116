#include "ctl/record/resource_options.h"

#include <stdexcept>

#include "base/log.h"
#include "base/words.h"
#include "ctl/record/preloads.h"
#include "ctl/record/program_file.h"
#include "shm/event_names.h"
#include "shm/functions.h"
#include "trace/symbols/elf_file.h"

namespace shmtrace::ctl {

void ResourceOptions::define(base::Command& command) {
  command.flag("--malloc", malloc, "Record allocations and their call stacks.");
  command.flag("--locks", locks, "Record pthread locks and condition waits.");
  command.flag("--sched", sched, "Record when threads run, are preempted and sleep.");
  command.number_option(
      "--stack-depth", "N", stack_depth,
      "Frames in the call stacks of --malloc and --locks; 1 is the caller alone. Default: " +
          std::to_string(shm::kDefaultStackDepth) + ".",
      {1, shm::kMaxStackDepth});
}

std::vector<std::string> ResourceOptions::patterns() const {
  if (stack_depth != 0 && !malloc && !locks)
    throw std::invalid_argument("--stack-depth needs --malloc or --locks");
  std::vector<std::string> groups;
  if (malloc) groups.emplace_back(shm::names::kMallocGlob);
  if (locks) groups.emplace_back(shm::names::kLockGlob);
  return groups;
}

std::vector<std::string> ResourceOptions::obstacles_in(const std::string& program) const {
  std::vector<std::string> obstacles;
  if (const std::string why = sched ? why_privileged(program) : ""; !why.empty())
    obstacles.push_back("--sched cannot follow " + program + ": " + why +
                        ", and the kernel hides such a program");
  if (std::string obstacle = obstacle_to_preloads(program); !obstacle.empty())
    obstacles.push_back(std::move(obstacle));
  return obstacles;
}

std::string ResourceOptions::obstacle_to_preloads(const std::string& program) const {
  // The review explains a program of another architecture.
  if ((!malloc && !locks) || !why_foreign(program).empty()) return {};
  if (const std::string why = why_no_preload(program); !why.empty()) {
    const char* what = !locks ? "allocations" : malloc ? "allocations and locks" : "locks";
    return std::string("cannot record the ") + what + " of " + program + ": " + why +
           ", so it takes no preload; " +
           (why == "it is static" ? "link it dynamically" : "run a plain copy of it, or record as its owner");
  }
  const auto elf = trace::ElfFile::open(program);
  if (!malloc || elf == nullptr || !elf->defines("malloc")) return {};
  return program +
         " has a malloc of its own, which no preload can stand in front of; link its allocator as a shared "
         "library";
}

std::string ResourceOptions::explain_no_preload(const std::string& pattern, int32_t pid) {
  return "process " + std::to_string(pid) + " has no markers '" + pattern + "'; " +
         missing_group(pattern)->how_to_start() + ", or record it as a command";
}

std::unique_ptr<collector::SchedFeed> ResourceOptions::open_sched(int32_t pid) const {
  try {
    return sched ? std::make_unique<collector::SchedFeed>(pid) : nullptr;
  } catch (const std::runtime_error& error) {
    base::log_warning(std::string("recording without --sched: ") + error.what());
    return nullptr;
  }
}

std::string ResourceOptions::next_commands(const std::string& directory) const {
  std::vector<std::string> commands;
  if (malloc) commands.push_back("shmtrace report --malloc " + directory);
  if (locks) commands.push_back("shmtrace report --locks " + directory);
  if (sched) commands.push_back("shmtrace report --sched " + directory);
  return base::join(commands, ", or ");
}

}  // namespace shmtrace::ctl
