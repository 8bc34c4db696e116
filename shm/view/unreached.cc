// Decides whether an unreadable segment's process matters, and words the error.
#include "shm/view/unreached.h"

#include <fmt/core.h>

#include <csignal>

#include "shm/rules.h"

namespace shmtrace::shm {

bool may_be_running(int directory, const SegmentName& name) {
  const Fd file = open_at(directory, name.text().c_str(), O_RDONLY);
  if (file) return byte_is_locked(file.get(), kAliveLockByte);
  // These errors say that it is no regular file, and so no process's segment.
  if (file.error() == ENOENT || file.error() == ELOOP || file.error() == ENXIO) return false;
  // kill() needs no descriptor, which may be the very thing that is lacking.
  return name.pid > 0 && (kill(name.pid, 0) == 0 || errno != ESRCH);
}

std::string describe_unreached(const std::vector<Unreached>& processes, const Scope& scope) {
  constexpr size_t kMostNamed = 10;
  std::string text;
  size_t count = 0;
  for (const Unreached& each : processes) {
    if ((each.process && !in_scope(scope, *each.process)) || ++count > kMostNamed) continue;
    text += fmt::format("{} process {} ({})", count == 1 ? "could not reach" : ",", each.pid, each.cause);
  }
  return count > kMostNamed ? fmt::format("{}, and {} more", text, count - kMostNamed) : text;
}

}  // namespace shmtrace::shm
