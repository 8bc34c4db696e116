// `shmtrace clean`: removes the segments of dead processes.
#include "base/units.h"
#include "ctl/commands/common.h"

namespace shmtrace::ctl {
namespace {

int clean(const CommonArguments& arguments) {
  Sessions sessions = arguments.open();
  const shm::SharedDirectory& directory = sessions.directory();
  uint64_t removed = 0;
  uint64_t bytes = 0;
  uint64_t awaited = 0;
  {
    const auto sweeper = directory.sweeper(5 * shm::kSecond);
    if (!sweeper->locked())
      throw std::runtime_error("a program is stopped while it sweeps " + directory.path() + "; let it go on");
    for (const std::string& text : shm::list_directory(directory.fd())) {
      if (const auto unborn = shm::SegmentName::parse(text, shm::kNewSegmentPrefix))
        sweeper->settle_unborn(*unborn);
      const auto name = shm::SegmentName::parse(text);
      const shm::Fd file = name ? shm::open_at(directory.fd(), text.c_str(), O_RDONLY) : shm::Fd();
      struct stat status {};
      if (!file || shm::byte_is_locked(file.get(), shm::kAliveLockByte) || !shm::stat_of(file.get(), status))
        continue;
      if (sweeper->awaits_collector(file.get())) {
        ++awaited;
        continue;
      }
      sweeper->remove(*name);
      ++removed;
      bytes += static_cast<uint64_t>(status.st_blocks) * 512;
    }
  }
  // Afterwards, since it may need the room.
  sessions.repair();
  log_info(
      "removed " + count_of(removed, "dead segment", "dead segments") + ", " + base::format_size(bytes) +
      (awaited != 0 ? "; left " + base::format_count(awaited) + " that a collector is still reading" : ""));
  return 0;
}

}  // namespace

void define_clean(Command& tool) {
  const auto define = [](Command& command, CommonArguments&) {
    command.example("shmtrace recover -o crashes && shmtrace clean");
  };
  add_command<CommonArguments>(
      tool, "clean", "Remove dead processes' segments, with any unread events, and undo a killed --attach.",
      define, clean);
}

}  // namespace shmtrace::ctl
