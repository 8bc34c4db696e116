// Finds a process's identity, ancestors, clock and command line.
#include "lib/core/process_info.h"

#include <link.h>
#include <sys/auxv.h>

#include "lib/core/catalogue.h"
#include "lib/core/process.h"

namespace shmtrace::lib {
namespace {

using shm::sys;

constexpr int kMaxAncestors = 256;
constexpr int kMaxRestarts = 4;
constexpr size_t kMaxCommandLine = 32768;

// Keeps the ancestors that some rule or session names now. Later rules do not reach processes that exist
// already.
class Lineage {
 public:
  Lineage(shm::ProcessInfo& info, const shm::RuleSet& rules) : tags_(info.lineage), rules_(rules) {
    memset(info.lineage, 0, sizeof info.lineage);
  }

  void add(uint64_t tag) {
    const bool known = std::find(tags_, tags_ + count_, tag) != tags_ + count_;
    if (tag != 0 && count_ < shm::kMaxLineage && !known && rules_.mentions(tag)) tags_[count_++] = tag;
  }

  void add_from_proc(const shm::ProcessStatus& self) {
    const auto scoped = [](const auto& item) { return item.scope.tag != 0; };
    if (std::none_of(rules_.sessions.begin(), rules_.sessions.end(), scoped) &&
        std::none_of(rules_.rules.begin(), rules_.rules.end(), scoped)) {
      return;
    }
    const uint64_t known_namespace = self.proc_pid == self.identity.pid ? self.identity.pid_namespace : 0;
    int32_t next = self.proc_parent;
    for (int depth = 0, restarts = 0; next > 0 && depth < kMaxAncestors; ++depth) {
      const shm::ProcessStatus ancestor = shm::process_status(next, known_namespace);
      add(ancestor.identity.tag());
      next = ancestor.proc_parent;
      // It ended under our eyes, and its children have a new parent by now.
      const bool vanished = ancestor.proc_pid == 0 || (ancestor.zombie && next == 0);
      if (vanished && ++restarts <= kMaxRestarts) next = shm::own_status().proc_parent;
    }
  }

 private:
  uint64_t* tags_;
  const shm::RuleSet& rules_;
  unsigned count_ = 0;
};

// /proc shows neither the ancestors beyond a pid namespace nor those of an orphan, so `record` also names
// itself in the environment.
void find_lineage(shm::ProcessInfo& info, const shm::Control& control, const shm::ProcessStatus& self,
                  const shm::ProcessInfo* parent) {
  uint64_t generation = 0;
  do {
    generation = control.generation.load();
    const shm::RuleSet rules = control.rule_set(generation, control_view());
    Lineage lineage(info, rules);
    if (parent != nullptr) {
      lineage.add(parent->identity.tag());
      for (const uint64_t tag : parent->lineage) lineage.add(tag);
    } else {
      for (std::string_view tags = shm::environment_variable("SHMTRACE_LINEAGE"); !tags.empty();) {
        lineage.add(shm::leading_number(shm::take_until(tags, ','), 16));
      }
      for (const shm::Handover& handover : control.live.handovers) {
        for (const auto& ancestor : handover.lineage) {
          const uint64_t tag = ancestor.load();
          if (tag != 0 && handover.process.load() == self.identity.tag()) lineage.add(tag);
        }
      }
      lineage.add_from_proc(self);
    }
    shm::full_fence();  // Pairs with a tool's store of the generation, as in shm::apply_rules().
  } while (generation != control.generation.load());
}

void find_clock(shm::ProcessInfo& info, shm::KnownClock& known) {
  const uint64_t now = shm::monotonic_ns();
  const uint64_t offset_change =
      uint64_t(info.calendar_offset_ns) - uint64_t(known.calendar_offset_ns.load());
  if (now - known.found_ns.load() < shm::kSecond && known.counter_type.load() == shm::kCounterType &&
      std::min(offset_change, -offset_change) < shm::kMillisecond) {
    info.boot = known.boot.load();
    info.clock = shm::ClockKind::kCounter;
  } else {
    info.boot = shm::boot_identity();
    info.clock = shm::choose_clock();
    // A process that cannot see /proc or /sys does not speak for the others.
    if (info.boot != 0 && info.clock == shm::ClockKind::kCounter) {
      known.found_ns.store(0);
      known.boot.store(info.boot);
      known.counter_type.store(shm::kCounterType);
      known.calendar_offset_ns.store(info.calendar_offset_ns);
      known.found_ns.store(now);
    }
  }
  if (shm::environment_variable("SHMTRACE_CLOCK") == "monotonic") info.clock = shm::ClockKind::kMonotonic;
}

constinit thread_local uint64_t tick_before_fork [[gnu::tls_model("initial-exec")]] = 0;

uint64_t boot_tick() { return shm::read_ns(CLOCK_BOOTTIME) / (10 * shm::kMillisecond); }

// A process's identity includes its start time, which /proc gives in ticks of 10 ms. A fork child that is
// still in the tick before the fork knows it without that file, whose first read is slow.
shm::ProcessStatus find_own_status(uint64_t known_namespace) {
  const uint64_t tick = std::exchange(tick_before_fork, 0);
  if (known_namespace == 0 || tick == 0 || tick != boot_tick()) return shm::own_status(known_namespace);
  return {{static_cast<int32_t>(sys(SYS_getpid)), 0, known_namespace, tick}};
}

// True for `ld.so ./app`: the program needs a loader, yet the kernel has loaded none beside the executable.
bool was_run_through_loader() {
  if (getauxval(AT_BASE) != 0) return false;
  const std::span parts(reinterpret_cast<const ElfW(Phdr)*>(getauxval(AT_PHDR)), getauxval(AT_PHNUM));
  return std::ranges::any_of(parts, [](const auto& part) { return part.p_type == PT_INTERP; });
}

uint32_t add_executable() {
  // /proc/self/exe is then the loader, which has put the program's path in AT_EXECFN.
  const shm::Fd program(was_run_through_loader()
                            ? sys(SYS_openat, AT_FDCWD, getauxval(AT_EXECFN), O_PATH | O_CLOEXEC)
                            : -ENOENT);
  shm::FixedText<31> link;
  program ? link.add("/proc/self/fd/").add_number(program.get()) : link.add("/proc/self/exe");
  char path[PATH_MAX];
  const long size = sys(SYS_readlinkat, AT_FDCWD, link.c_str(), path, sizeof path);
  return add_text({path, size > 0 ? size_t(size) : 0});
}

uint32_t add_command_line() {
  const std::string_view at_hand = shm::initial_arguments();
  if (!at_hand.empty()) return add_text({at_hand.data(), std::min(at_hand.size(), kMaxCommandLine)});
  // Guarded by the attach lock; too large for a signal handler's stack.
  SHMTRACE_LARGE static char text[kMaxCommandLine];
  return add_text({text, shm::read_file("/proc/self/cmdline", text, sizeof text)});
}

// It is that of the main thread, which need not be the one that loads the runtime.
void read_process_name(char (&name)[16], int32_t pid) {
  shm::read_thread_name(name);
  if (sys(SYS_gettid) == pid) return;
  char line[sizeof name + 1];
  if (const size_t size = shm::read_file("/proc/self/comm", line, sizeof line))
    shm::set_text(name, {line, size - 1});
}

}  // namespace

void note_coming_fork() { tick_before_fork = boot_tick(); }

void describe_image(shm::ProcessInfo& info, shm::Control& control, bool forked) {
  const shm::ProcessInfo parent = info;
  const auto parent_pid = static_cast<int32_t>(sys(SYS_getppid));
  // From a new pid namespace, the parent's pid reads as 0.
  const uint64_t known_namespace =
      forked && parent_pid == parent.identity.pid ? parent.identity.pid_namespace : 0;
  const shm::ProcessStatus self = find_own_status(known_namespace);
  info.identity = self.identity;
  // A daemon's parent may be gone already.
  const bool same_namespace = forked && parent.identity.pid_namespace == self.identity.pid_namespace;
  info.parent_pid = same_namespace ? parent.identity.pid : parent_pid;
  info.image = control.live.images.fetch_add(1) + 1;
  info.control_epoch = control.live.epoch.load();
  info.forked = forked ? 1 : 0;
  info.calendar_offset_ns = shm::calendar_offset_ns();
  if (!forked) find_clock(info, control.live.known_clock);
  info.started = shm::read_clock_pair(info.clock);
  read_process_name(info.name, info.identity.pid);
  find_lineage(info, control, self, forked ? &parent : nullptr);
}

void hand_over_lineage(const shm::ProcessInfo& info, shm::Control& control) {
  if (info.lineage[0] == 0) return;
  shm::Handover& handover =
      control.live.handovers[control.live.handovers_made.fetch_add(1) % std::size(control.live.handovers)];
  handover.process.store(0);
  for (size_t i = 0; i < std::size(handover.lineage); ++i) handover.lineage[i].store(info.lineage[i]);
  handover.process.store(info.identity.tag());
}

bool describe_program(shm::ProcessInfo& info, const shm::Control& control) {
  info.executable = add_executable();
  info.command_line = add_command_line();

  const std::string_view no_statedump = shm::environment_variable("SHMTRACE_NO_STATEDUMP");
  info.no_statedump = !no_statedump.empty() && no_statedump != "0" ? 1 : 0;
  if (const std::string_view patterns = shm::environment_variable("SHMTRACE_ENABLE"); !patterns.empty()) {
    const shm::RuleSet rules = control.rule_set(control.generation.load(), control_view());
    info.own_rules = add_text(patterns);
    info.own_rules_session = rules.default_session;
    info.own_rules_serial = rules.last_serial;
  }
  return info.executable != 0 && info.command_line != 0;
}

}  // namespace shmtrace::lib
