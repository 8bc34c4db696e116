// Discovers processes, checks whether they have ended, and retires them.
#include "collector/process_set.h"

#include "collector/progress_log.h"

namespace shmtrace::collector {
namespace {

// Most processes are short-lived, and are checked at every poll. One that has lived this long is checked only
// this often.
constexpr uint64_t kSlowProbeInterval = 2 * shm::kSecond;

}  // namespace

void ProcessSet::note_reaped(uint64_t tag, int wait_status) {
  reaped_[tag] = {wait_status, shm::monotonic_ns()};
}

void ProcessSet::probe(Followed& process, uint64_t now) const {
  const shm::SegmentFile& file = process.feed->file();
  process.next_probe_ns =
      now - file.process().started.ns < kSlowProbeInterval ? now : now + kSlowProbeInterval;
  if (!process.dead) {
    process.dead = !file.alive();
    if (!process.dead) return process.feed->refresh_thread_names();
    process.next_probe_ns = now;
  }
  if (process.gone || process.succeeded) return;
  const shm::ProcessStatus status = shm::process_status(file.find_pid());
  process.gone = status.proc_pid == 0 || (status.zombie && !(reaps_ && status.proc_parent == getpid()));
  process.ended_ns = now;
}

void ProcessSet::refresh(Look look) {
  if (look == Look::kArrivals) return static_cast<void>(discover(false));
  for (auto& [image, process] : followed_) process.feed->decoder().reader().prefetch();
  const bool thorough = look == Look::kThorough;
  const auto probe_all = [&] {
    const uint64_t now = shm::monotonic_ns();
    for (auto& [image, process] : followed_) {
      const bool exiting = process.feed->file().header().end.load() == shm::ImageEnd::kExit;
      if (thorough) process.feed->want_all_thread_names();
      if (thorough || exiting || now >= process.next_probe_ns) probe(process, now);
    }
  };
  probe_all();
  if (discover(thorough || !reaped_.empty() || !arrivals_.reaches_all()) && thorough) {
    probe_all();
    discover(true);
  }
  if (reaped_.empty()) return;
  for (auto& [image, process] : followed_) {
    const auto reaped = reaped_.find(process.feed->file().process().identity.tag());
    if (reaped == reaped_.end()) continue;
    process.dead = process.gone = true;
    std::tie(process.wait_status, process.ended_ns) = reaped->second;
  }
  reaped_.clear();
}

bool ProcessSet::discover(bool thorough) {
  const size_t before = followed_.size();
  arrivals_.look(
      session_,
      [&](std::unique_ptr<shm::SegmentFile> file, unsigned ring, uint64_t) { adopt(std::move(file), ring); },
      thorough);
  // A process that we cannot reach must not wait for us for ever.
  heartbeat_.mute(!arrivals_.reaches_all());
  if (followed_.size() == before) return false;

  // An earlier segment of the same process is an image from before an exec, unless it is still alive: a
  // process with two runtimes has two segments.
  std::map<uint64_t, Followed*> latest;
  for (auto& [image, process] : followed_) {
    Followed* earlier = std::exchange(latest[process.feed->file().process().identity.tag()], &process);
    if (earlier != nullptr && !earlier->feed->file().alive()) earlier->dead = earlier->succeeded = true;
  }
  return true;
}

void ProcessSet::adopt(std::unique_ptr<shm::SegmentFile> file, unsigned ring) {
  if (file->header().rings[ring].progress.finished.load() != 0) return;
  if (file->header().rings[ring].progress.described.load() == 0)
    directory_.control().live_of(session_).processes.fetch_add(1);
  const uint32_t image = file->process().image;
  auto feed = std::make_unique<ProcessFeed>(std::move(file), ring, timeline_, writer_, Start::kProgress,
                                            Window{}, patterns_, &heartbeat_);
  ProgressLog::restore_times(writer_.resumed_progress(), *feed);
  followed_.emplace(image, Followed{std::move(feed)});
}

void ProcessSet::conclude(Followed& process, bool last_chance) {
  ProcessFeed& feed = *process.feed;
  if (!feed.departed()) feed.write_departure();
  const bool ended = process.gone || (last_chance && feed.file().header().end.load() != shm::ImageEnd::kExec);
  if (!ended && !process.succeeded) return;
  if (!process.succeeded) feed.write_end(process.ended_ns, process.wait_status);
  feed.finish();
  process.finished = true;
}

void ProcessSet::retire(const std::function<void(ProcessFeed&)>& on_retire) {
  std::vector<shm::SegmentName> names;
  std::erase_if(followed_, [&](const auto& entry) {
    if (!entry.second.finished) return false;
    on_retire(*entry.second.feed);
    names.push_back(entry.second.feed->file().segment_name());
    return true;
  });
  if (names.empty()) return;
  const auto sweeper = directory_.sweeper(20 * shm::kMillisecond);
  for (const shm::SegmentName name : names) sweeper->settle(name);
}

}  // namespace shmtrace::collector
