// Creates the segment of each process image, and notes its end.
#include "lib/core/attach.h"

#include <sys/mman.h>

#include "lib/core/catalogue.h"
#include "lib/core/mapping.h"
#include "lib/core/parts.h"
#include "lib/core/process_info.h"
#include "lib/core/realtime.h"
#include "shm/directory.h"
#include "shm/kill_point.h"
#include "shm/leftovers.h"
#include "shm/rules.h"

// Defined if `record --attach` loaded the runtime: the process's environment knows nothing of its directory.
extern "C" [[gnu::weak, gnu::visibility("default")]] const char* shmtrace_attach_directory();

namespace shmtrace::lib {

namespace {

using shm::Fd;
using shm::sys;

// All guarded by the attach lock. A fork child inherits them.
constinit ForkLocal never_traced{Attachment::kUntraced, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}};
constinit bool attempted = false;
SHMTRACE_LARGE constinit shm::Path directory;
constinit shm::ProcessInfo info{};

ForkLocal* make_fork_local() {
  const std::string_view off = shm::environment_variable("SHMTRACE_OFF");
  if (!off.empty() && off != "0") return &never_traced;
  char* page = shm::map_memory(nullptr, sizeof(ForkLocal), PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE);
  if (page == nullptr || sys(SYS_madvise, page, sizeof(ForkLocal), MADV_WIPEONFORK) != 0)
    return &never_traced;
  return reinterpret_cast<ForkLocal*>(page);
}

// Takes the lock that shows the image to be alive. It belongs to an open file, which a mapping keeps open
// with no descriptor, until exit, exec or SIGKILL.
bool hold_alive_lock(int directory_fd, const char* name) {
  const Fd file = shm::open_at(directory_fd, name, O_RDWR);
  if (!file || !shm::lock_byte(file.get(), shm::kAliveLockByte, shm::LockMode::kTry)) return false;
  char* page = shm::map_memory(nullptr, 1, PROT_NONE, MAP_SHARED, file.get());
  return page != nullptr && sys(SYS_madvise, page, 1, MADV_DONTFORK) == 0;
}

bool fill_segment(int directory_fd, const char* name, uint64_t id, bool forked) {
  const Fd file = shm::open_at(directory_fd, name, O_RDWR | O_CREAT | O_EXCL);
  if (!file || !hold_alive_lock(directory_fd, name)) return false;
  if (!(forked ? map_child_segment(file.get()) : map_first_segment(file.get()))) return false;
  SHMTRACE_KILL_POINT("writer.segment_mapped");
  declare_realtime(forked);
  if (forked) {
    inherit_catalogue();
    run_hooks(&RuntimePart::on_child_segment);
  } else if (!describe_program(info, *process.control)) {
    return false;
  }
  shm::SegmentHeader& header = process.segment.header();
  header.magic = shm::kSegmentMagic;
  header.version = shm::kSegmentVersion;
  header.capabilities = shm::kAllCapabilities;
  header.id = id;
  header.size = process.segment.layout().size;
  header.process = info;
  return true;
}

// A fork child need not walk the path again if that still leads, unchanged, to the directory that its parent
// checked.
Fd open_own_directory(uid_t owner, bool forked) {
  static constinit struct stat checked {};
  struct stat now {};
  if (forked) {
    Fd same = shm::open_at(AT_FDCWD, directory.c_str(), O_RDONLY | O_DIRECTORY);
    if (same && shm::stat_of(same.get(), now) && now.st_dev == checked.st_dev &&
        now.st_ino == checked.st_ino && now.st_mode == checked.st_mode && now.st_uid == owner) {
      return same;
    }
  }
  Fd opened = shm::open_directory(directory.c_str(), owner).fd;
  if (opened) shm::stat_of(opened.get(), checked);
  return opened;
}

bool create_segment(bool forked) {
  const auto owner = static_cast<uid_t>(sys(SYS_geteuid));
  if (!forked && shmtrace_attach_directory != nullptr) {
    shm::make_absolute(shmtrace_attach_directory(), directory);
  } else if (!forked) {
    shm::directory_path(owner, directory);
  }
  if (directory.overflowed()) return false;
  const Fd opened = open_own_directory(owner, forked);
  const int directory_fd = opened.get();
  const Fd control = opened ? shm::open_control(directory_fd, owner) : Fd();
  if (!control || !map_control(control.get())) return false;

  describe_image(info, *process.control, forked);
  // Tools would refuse the segment, and a `wait` session would wait for them in vain.
  if (info.identity.pid <= 0) return false;
  process.clock = info.clock;
  const uint64_t id = shm::hash_word(info.started.ticks, shm::hash_word(info.image, info.control_epoch)) | 1;
  const shm::SegmentName name{id, info.identity.pid};
  // Sweep before creating the segment, which may need the room.
  if (shm::sweep_is_due(*process.control))
    shm::Sweeper(directory_fd, control.get(), *process.control, 0).sweep_a_little(name);
  process.control->live.free_space.measure(directory_fd);

  const auto unborn = name.text(shm::kNewSegmentPrefix);
  if (!fill_segment(directory_fd, unborn.c_str(), id, forked) ||
      sys(SYS_renameat2, directory_fd, unborn.c_str(), directory_fd, name.text().c_str(), 0) != 0) {
    sys(SYS_unlinkat, directory_fd, unborn.c_str(), 0);
    return false;
  }
  SHMTRACE_KILL_POINT("writer.segment_named");
  // The name before the rules. Pairs with a tool's store of the generation, before it lists the directory.
  shm::full_fence();
  shm::apply_rules(*process.control, process.segment, shm::kCatalogueStart, control_view());
  return true;
}

void give_up(int protection_beyond_catalogue) {
  if (process.control != nullptr) process.control->live.untraced.fetch_add(1);
  replace_segment_with_zeroes(protection_beyond_catalogue);
}

}  // namespace

bool attach() {
  if (process.local.load() == nullptr) {
    ForkLocal* none = nullptr;
    process.local.compare_exchange_strong(none, make_fork_local());
  }
  ForkLocal& local = fork_local();
  if (local.attachment.load() == Attachment::kUnknown) {
    static constinit bool ever_failed = false;
    const Locked locked(local.attach_lock);
    if (local.attachment.load() == Attachment::kUnknown) {
      // The children of an untraced process have no catalogue to inherit.
      const bool created = !ever_failed && create_segment(std::exchange(attempted, true));
      if (created && has_ring()) process.control->live.arrivals.fetch_add(1);
      if (!created) give_up(PROT_NONE);
      ever_failed = !created;
      local.attachment.store(created ? Attachment::kTracing : Attachment::kUntraced);
    }
  }
  return local.attachment.load() == Attachment::kTracing;
}

void detach_child() {
  fork_local().attachment.store(Attachment::kUntraced);
  process.local.store(&never_traced);
  give_up(PROT_READ | PROT_WRITE);
}

void note_end(shm::ImageEnd end) {
  if (!attached()) return;
  shm::SegmentHeader& header = process.segment.header();
  header.ended_ns.store(end == shm::ImageEnd::kNone ? 0 : shm::monotonic_ns());
  header.end.store(end);
  if (end == shm::ImageEnd::kExec) hand_over_lineage(info, *process.control);
  if (end != shm::ImageEnd::kExit || has_ring()) return;
  shm::Path path;
  path.add(directory.view()).add('/').add(shm::SegmentName{header.id, info.identity.pid}.text().view());
  sys(SYS_unlinkat, AT_FDCWD, path.c_str(), 0);
}

}  // namespace shmtrace::lib
