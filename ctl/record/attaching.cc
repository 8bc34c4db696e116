// Turns `record`'s options into an Attachment.
#include "ctl/record/attaching.h"

#include <fmt/core.h>

#include <chrono>
#include <future>
#include <stdexcept>

#include "collector/sources/preloads.h"
#include "collector/sources/program_file.h"
#include "ctl/record/reach.h"
#include "shm/functions.h"
#include "shm/view/catalogue.h"

namespace shmtrace::ctl {
namespace {

// Writable. Null if it has none, whatever its descendants have.
std::unique_ptr<shm::SegmentFile> own_segment(shm::Scope process, Sessions& sessions) {
  for (const auto& file : sessions.running(process)) {
    if (file->process().identity.tag() == process.tag)
      return shm::SegmentFile::open(sessions.directory().fd(), file->segment_name().text().c_str(), true);
  }
  return nullptr;
}

}  // namespace

void AttachArguments::define(base::Command& command) {
  command.flag(
      "--attach", wanted,
      "With --pid: load shmtrace into the process, for --malloc, --locks, --patch, --probe or --usdt.");
  command.flag("--force-attach", forced,
               "Attach even under seccomp, whose filter may kill the process for it.");
}

void AttachArguments::check(uint64_t pid) const {
  if ((wanted || forced) && pid == 0)
    throw std::invalid_argument("--attach needs --pid PID; a command is recorded without it");
  if (forced && !wanted) throw std::invalid_argument("--force-attach needs --attach");
}

std::unique_ptr<Attachment> attach_to(shm::Scope process, const AttachArguments& arguments,
                                      const collector::Sources& sources, const collector::Plan& plan,
                                      Sessions& sessions) {
  AttachOptions options{.pid = process.pid,
                        .library = collector::library_path(shm::kAttachLibrary),
                        .interposers = {},
                        .wants_patches = plan.patcher != nullptr,
                        .has_segment = own_segment(process, sessions) != nullptr,
                        .despite_seccomp = arguments.forced};
  for (const collector::MarkerGroup* group : sources.groups()) {
    if (group->interposes != nullptr) options.interposers.emplace_back(group->library);
    options.wants_hooks |= shm::kFunctionMarker.starts_with(group->prefix);
  }
  // As at launch, --patch records only what it names, unless --functions is given too.
  if (plan.patcher != nullptr) {
    const collector::PatchRequest& patches = plan.patcher->planner().request();
    options.forbids_hooks = !patches.patterns.empty() && !patches.records_hooks;
    options.wants_hooks &= !options.forbids_hooks;
  }
  if (options.interposers.empty() && !options.wants_patches && !options.wants_hooks) {
    throw std::invalid_argument(
        "--attach is for --malloc, --locks, --patch, --probe, --usdt or --functions; add one, or leave it "
        "out");
  }
  // A program of another architecture gets a refusal of its own.
  if (!options.has_segment && collector::why_foreign(fmt::format("/proc/{}/exe", process.pid)).empty()) {
    if (const std::string cause = why_out_of_reach(process.pid, sessions.directory()); !cause.empty())
      throw std::runtime_error(fmt::format("cannot attach: {}", cause));
  }
  auto attachment = std::make_unique<Attachment>(sessions.directory(), std::move(options));
  attachment->load();
  const auto file = own_segment(process, sessions);
  if (file == nullptr && !has_ended(process)) {
    throw std::runtime_error(
        fmt::format("process {} has libshmtrace, but could not make a segment in {} (no space, or a ulimit); "
                    "restart it under 'shmtrace record'",
                    process.pid, sessions.directory().path()));
  }
  // Planning is slow, and is best done while no ring is filling.
  if (file != nullptr && plan.patcher != nullptr) {
    std::vector<shm::Module> modules = shm::Catalogue(file->segment()).modules();
    std::erase_if(modules, [](const shm::Module& module) { return module.unloaded != 0; });
    plan.patcher->make_live();
    plan.patcher->prepare(modules, process.pid);
  }
  return attachment;
}

void patch_attached(Attachment& attachment, shm::Scope process, collector::Patcher& patcher,
                    Sessions& sessions, Recording& recording) {
  const auto file = own_segment(process, sessions);
  if (file == nullptr) return;
  patcher.answer(*file);
  // The wait for a safe point may be long, so the collector goes on meanwhile. Ctrl-Z must wait for its end.
  const shm::SignalBlock signals;
  auto applied = std::async(std::launch::async, &Attachment::apply_plans, &attachment, recording.session());
  while (applied.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
    if (!recording.step(shm::monotonic_ns() + 5 * shm::kMillisecond)) break;
  }
  applied.get();
  patcher.serve(*file);
}

}  // namespace shmtrace::ctl
