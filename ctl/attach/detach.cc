// Finds the processes that have an attachment's changes, and asks each to undo them.
#include "ctl/attach/detach.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/log.h"
#include "base/units.h"
#include "ctl/attach/injector.h"
#include "ctl/attach/obstacles.h"
#include "ctl/attach/owner.h"
#include "ctl/attach/process_image.h"
#include "shm/clock.h"
#include "shm/kill_point.h"
#include "shm/view/transaction.h"

namespace shmtrace::ctl {
namespace {

class Detacher {
 public:
  Detacher(AttachmentName name, uid_t owner) : name_(name), owner_(owner) {}

  // A process may fork until it is restored, or fork and end while we look. So the search is over only when
  // it has twice found nothing. It does not follow parents, since a daemon has none.
  uint64_t run() {
    for (int idle_passes = 0; idle_passes < 2;) {
      std::vector<int32_t> pids = shm::all_process_ids();
      pids.insert(pids.begin(), name_.pid);  // It is the likeliest to fork more.
      ++idle_passes;
      for (const int32_t pid : pids) {
        if (visit(pid)) idle_passes = 0;
      }
    }
    return restored_;
  }

  bool may_succeed_later() const { return may_succeed_later_; }

 private:
  // True if the process had changes, whether or not they could be undone.
  bool visit(int32_t pid) {
    const ProcStat stat = proc_stat(pid);
    if (stat.stack_start == 0 || AttachmentName::family_of(stat.stack_start) != name_.family ||
        seen_.contains({pid, stat.start_ticks}))
      return false;
    const auto state = attach_state_of(pid);
    if (!state || state->id != name_.id()) return false;
    seen_.emplace(pid, stat.start_ticks);
    try {
      as_owner_of(pid, owner_, [&] { restore(pid, stat.stack_start, *state); });
      ++restored_;
      SHMTRACE_KILL_POINT("attach.undone");
    } catch (const ImageGone&) {
      return true;
    } catch (const Refusal& refusal) {
      if (proc_stat(pid).stack_start != stat.stack_start) return true;
      const bool passes = dynamic_cast<const PassingRefusal*>(&refusal) != nullptr;
      base::log_warning(fmt::format("process {} keeps its changes, switched off{}: {}", pid,
                                    passes ? ", until 'shmtrace clean' can undo them" : "", refusal.what()));
      may_succeed_later_ |= passes;
      // A server may have a hundred children that are stuck in the same way.
      if (passes) patience_ns_ = std::max(patience_ns_ / 2, shm::kSecond / 2);
    }
    return true;
  }

  void restore(int32_t pid, uint64_t stack_start, const shm::AttachState& state) const {
    // Root also undoes its changes in a child that has dropped its rights.
    if (owner_ != 0) require_permission(pid);
    if (count_seccomp_filters(pid) > state.seccomp_filters)
      throw Refusal("it has installed a seccomp filter since, which might kill it for undoing them");
    const Injected done = inject({pid, stack_start, shm::kAttachLibrary, state.seccomp_filters, patience_ns_},
                                 {.action = shm::AttachRequest::kDetach, .id = state.id});
    if (done.unwritable != 0)
      throw Refusal(fmt::format("the kernel does not let it write to {} of the places", done.unwritable));
  }

  AttachmentName name_;
  uid_t owner_;
  uint64_t patience_ns_ = kSafePointPatience;
  std::set<std::pair<int32_t, uint64_t>> seen_;  // With their start times.
  uint64_t restored_ = 0;
  bool may_succeed_later_ = false;
};

}  // namespace

std::optional<shm::AttachState> attach_state_of(int32_t pid) {
  const ProcessImage image(pid);
  const ImageModule* library = image.module_named(shm::kAttachLibrary);
  const auto state = library != nullptr ? image.find(*library, shm::kAttachStateSymbol) : std::nullopt;
  return state ? read_value<shm::AttachState>(pid, state->begin) : std::nullopt;
}

uint64_t detach(const Journal& journal, uid_t owner) {
  Detacher detacher(journal.name(), owner);
  const uint64_t restored = detacher.run();
  if (!detacher.may_succeed_later()) journal.remove();
  return restored;
}

void detach_abandoned(shm::SharedDirectory& directory) {
  for (const AttachmentName name : Journal::list(directory)) {
    try {
      const auto journal = Journal::take(directory, name, 0);
      if (!journal) continue;
      // This removes the dead tool's session, for whose plans a process may be waiting inside the loader.
      shm::Transaction(directory).commit();
      if (const uint64_t restored = detach(*journal, directory.owner())) {
        base::log_info(fmt::format("undid what an earlier 'record --attach' left in {}",
                                   base::count_of(restored, "process", "processes")));
      }
    } catch (const std::exception& error) {
      base::log_warning(error.what());
    }
  }
}

}  // namespace shmtrace::ctl
