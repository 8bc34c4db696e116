// The steps of an attachment, and what the user is told about them.
#include "ctl/attach/attachment.h"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <stdexcept>

#include "base/log.h"
#include "base/units.h"
#include "ctl/attach/detach.h"
#include "ctl/attach/obstacles.h"
#include "ctl/attach/owner.h"
#include "ctl/attach/process_image.h"
#include "shm/clock.h"
#include "shm/kill_point.h"
#include "shm/text.h"

namespace shmtrace::ctl {
namespace {

template <class Work>
void explaining_refusal(int32_t pid, Work work) {
  try {
    work();
  } catch (const Refusal& refusal) {
    throw std::runtime_error(fmt::format("cannot attach to process {}: {}", pid, refusal.what()));
  }
}

uint64_t ticks_since_boot() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return (now.tv_sec * shm::kSecond + now.tv_nsec) / (shm::kSecond / sysconf(_SC_CLK_TCK));
}

// Those that are still copies of it, as a server's workers are.
std::vector<std::pair<int32_t, ProcStat>> forked_children_of(int32_t parent) {
  std::vector<std::pair<int32_t, ProcStat>> children;
  for (const int32_t pid : shm::all_process_ids()) {
    const ProcStat stat = proc_stat(pid);
    if (stat.parent == parent && stat.has_not_executed && stat.state != 'Z' && stat.state != 'X')
      children.emplace_back(pid, stat);
  }
  return children;
}

// `./server & shmtrace record --attach --pid $!` may come before the loader has mapped libc.
void await_libc(int32_t pid) {
  for (int tries = 0; tries < 100 && ProcessImage(pid).module_named("libc.so") == nullptr; ++tries)
    usleep(5'000);
}

}  // namespace

Attachment::Attachment(const shm::SharedDirectory& directory, AttachOptions options)
    : directory_(directory), options_(std::move(options)) {
  explaining_refusal(options_.pid, [&] {
    as_owner_of(options_.pid, directory_.owner(), [&] { check(); });
    const AttachmentName name{options_.pid, AttachmentName::family_of(injection_.stack_start)};
    // A child may have the changes of an attachment to its parent.
    const auto state = attach_state_of(options_.pid);
    bool is_taken = false;
    for (const AttachmentName other : Journal::list(directory_))
      is_taken |= state && state->id == other.id() && !Journal::take(directory_, other, shm::kSecond);
    if (!is_taken) journal_ = Journal::take(directory_, name, shm::kSecond);
    if (!journal_) throw Refusal("another 'record --attach' is recording it; end that first");
  });
  SHMTRACE_KILL_POINT("attach.journal_made");
}

void Attachment::check() {
  const int32_t pid = options_.pid;
  if (const int32_t process = thread_status(pid).process; process != pid)
    throw Refusal(fmt::format("that is a thread of process {0}; give --pid {0}", process));
  if (pid == getpid()) throw Refusal("that is this command");
  if (proc_stat(pid).state == 'Z') throw Refusal("its main thread has ended; use --profile");
  if (proc_text(pid, "cmdline").empty() && proc_text(pid, "maps").empty())
    throw Refusal("it runs no program");
  require_permission(pid);
  require_suitable_program(pid);
  require_running(pid);
  const uint32_t filters = options_.despite_seccomp ? count_seccomp_filters(pid) : 0;
  for (const int32_t tid : thread_ids_of(pid)) require_unconfined(thread_status(tid), filters);
  require_shared_path(pid, options_.library);
  require_shared_path(pid, directory_.path());

  await_libc(pid);
  const ProcessImage image(pid);
  if (options_.has_segment && image.module_named("libshmtrace.so") == nullptr) {
    throw Refusal(
        "it has libshmtrace linked in statically, and cannot take a second; leave out --attach to record its "
        "markers");
  }
  const bool wants_malloc = std::ranges::count(options_.interposers, "libshmtrace-malloc.so") != 0;
  if (wants_malloc && image.executable() != nullptr && image.find(*image.executable(), "malloc")) {
    throw Refusal(
        "its executable has a malloc of its own, whose calls cannot be redirected; leave out --malloc, or "
        "link the allocator as a shared library");
  }
  injection_ = {pid, proc_stat(pid).stack_start, options_.library, filters, kSafePointPatience};
}

void Attachment::send(const shm::AttachRequest& request) {
  // A child that is born between two requests lacks what the second adds.
  earlier_children_ = forked_children_of(options_.pid).size();
  Injected done;
  explaining_refusal(options_.pid, [&] {
    as_owner_of(options_.pid, directory_.owner(), [&] { done = inject(injection_, request); });
  });
  longest_pause_ns_ = std::max(longest_pause_ns_, done.longest_pause_ns);
  if (done.unwritable != 0) {
    base::log_warning(fmt::format("process {} has {} that cannot be written, so some calls are not recorded",
                                  options_.pid, base::count_of(done.unwritable, "GOT entry", "GOT entries")));
  }
}

void Attachment::load() {
  shm::AttachRequest request{.action = shm::AttachRequest::kAttach,
                             .id = journal_->name().id(),
                             .seccomp_filters = injection_.seccomp_filters,
                             .wants_patches = options_.wants_patches,
                             .wants_hooks = options_.wants_hooks,
                             .forbids_hooks = options_.forbids_hooks};
  for (size_t i = 0; i < std::min(options_.interposers.size(), std::size(request.interposers)); ++i)
    shm::set_text(request.interposers[i], options_.interposers[i]);
  shm::set_text(request.journal, journal_->announce());
  shm::set_text(request.directory, directory_.path());
  began_ticks_ = ticks_since_boot();
  send(request);
  SHMTRACE_KILL_POINT("attach.loaded");
}

void Attachment::apply_plans(uint64_t session) {
  send({.action = shm::AttachRequest::kApplyPlans, .id = journal_->name().id(), .session = session});
  SHMTRACE_KILL_POINT("attach.plans_applied");
}

void Attachment::report() const {
  base::log_info(fmt::format("attached to process {}; one of its threads was paused for {}", options_.pid,
                             base::format_duration(longest_pause_ns_)));
  if (earlier_children_ != 0) {
    base::log_info(fmt::format(
        "it has {} already; only later ones are recorded, so attach to an earlier one by its own pid",
        base::count_of(earlier_children_, "child", "children")));
  }
}

// The kernel does not let us see into these, so detach() cannot find them.
void Attachment::warn_of_hidden_processes() const {
  if (began_ticks_ == 0) return;
  auto family = forked_children_of(options_.pid);
  std::erase_if(family, [&](const auto& child) { return child.second.start_ticks <= began_ticks_; });
  if (const ProcStat stat = proc_stat(options_.pid); stat.start_ticks <= began_ticks_)
    family.emplace_back(options_.pid, stat);
  for (const auto& [pid, stat] : family) {
    // A process that is ending has no stack either, but neither has it any memory.
    if (stat.stack_start != 0 || shm::leading_number(proc_text(pid, "statm")) == 0) continue;
    base::log_warning(
        fmt::format("process {} keeps its changes, switched off: it is no longer dumpable", pid));
  }
}

void Attachment::end() noexcept {
  if (!journal_) return;
  SHMTRACE_KILL_POINT("attach.ending");
  try {
    detach(*journal_, directory_.owner());
    warn_of_hidden_processes();
  } catch (const std::exception& error) {
    base::log_warning(
        fmt::format("{}; 'shmtrace clean' undoes the changes to process {}", error.what(), options_.pid));
  }
  journal_.reset();
}

}  // namespace shmtrace::ctl
