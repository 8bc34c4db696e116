// Reads a segment's RuntimeReport and its capabilities.
#include "collector/runtime_warnings.h"

#include <fmt/format.h>

#include "base/escape.h"
#include "base/units.h"
#include "shm/control.h"
#include "shm/view/outdated.h"

namespace shmtrace::collector {
namespace {

using base::format_size;

// A collector that runs for ever may see new names for ever.
constexpr size_t kMostRemembered = 1000;

// Each goes on from "process PID (NAME) ".
std::vector<std::string> findings(const shm::SegmentHeader& header, unsigned ring, bool has_losses) {
  const shm::RuntimeReport& report = header.report;
  const uint64_t asked = report.realtime_asked.load();
  const uint64_t memory = report.ring_memory.load();
  std::vector<std::string> found;
  if (report.realtime_is_not_a_size.load() != 0) {
    found.push_back(
        fmt::format("has a SHMTRACE_REALTIME that is not a size of at least 64K, such as 16M; it took {}",
                    format_size(asked)));
  }
  if (report.locked.load() != 0) {
    found.push_back(
        fmt::format("locks its memory under a limit, so all its rings have {}; for more, raise 'ulimit -l'",
                    format_size(memory)));
  } else if (memory < asked / shm::page_size() * shm::page_size() && memory != 0) {
    found.push_back(fmt::format(
        "got {} of the {} that SHMTRACE_REALTIME asks for: the directory or the segment is too small",
        format_size(memory), format_size(asked)));
  }
  if (report.lock_failed.load() != 0) {
    found.emplace_back(
        "failed to lock its memory; shmtrace's libraries count too, 6 MiB with --patch, --probe or --usdt, "
        "so raise 'ulimit -l'");
  }
  if (report.rules_unread.load() != 0) {
    found.push_back(
        fmt::format("locks its memory under a limit, and so reads only {} sessions, {} rules and {} filters; "
                    "markers that it "
                    "loaded while there were more stay off until the next 'shmtrace enable'",
                    shm::kNarrowView.sessions, shm::kNarrowView.rules, shm::kNarrowView.selectors));
  }
  if (report.used_fibers.load() != 0) {
    found.emplace_back(
        "ran traced functions on fibers; a thread has one call tree, so calls that span a switch are ended "
        "early "
        "and later ones get the wrong callers");
  }

  const std::string_view realtime = shm::environment_variable("SHMTRACE_REALTIME");
  if ((header.capabilities & shm::kKnowsRealtime) == 0 && !realtime.empty() && realtime != "0")
    found.emplace_back("has an older libshmtrace, which ignores SHMTRACE_REALTIME");
  const shm::RingSettings settings = header.rings[ring].settings.load();
  if (asked != 0 && has_losses && settings.on_full != shm::OnFull::kOverwrite) {
    found.push_back(
        fmt::format("lost events rather than wait; SHMTRACE_REALTIME gives all its rings {}, so raise that",
                    format_size(memory)));
  }
  if ((header.capabilities & shm::kRecordsStalls) == 0 && settings.on_full == shm::OnFull::kWait &&
      header.data_used.load() > settings.budget()) {
    found.emplace_back(
        "has filled its ring, but has an older libshmtrace, which does not record how long it waited");
  }
  return found;
}

}  // namespace

std::vector<std::string> RuntimeWarnings::take_new(const shm::SegmentFile& file, unsigned ring,
                                                   bool has_losses) {
  return word_new(file, findings(file.header(), ring, has_losses));
}

std::vector<std::string> RuntimeWarnings::take_outdated(const shm::SharedDirectory& directory,
                                                        uint64_t session, const shm::SegmentFile& file) {
  return word_new(file, shm::missing_capabilities(directory, session, file));
}

std::vector<std::string> RuntimeWarnings::word_new(const shm::SegmentFile& file,
                                                   const std::vector<std::string>& texts) {
  std::vector<std::string> warnings;
  for (const std::string& finding : texts) {
    const std::string text =
        fmt::format("({}) {}", base::escape_text(shm::text_of(file.process().name)), finding);
    if (given_.size() == kMostRemembered) given_.clear();
    if (given_.insert(text).second)
      warnings.push_back(fmt::format("process {} {}", file.visible_pid(), text));
  }
  return warnings;
}

}  // namespace shmtrace::collector
