// Creates top's session, finds its processes and drains them.
#include "ctl/top/monitor.h"

#include "shm/event_names.h"
#include "shm/view/census.h"

namespace shmtrace::ctl {
namespace {

constexpr std::string_view kNamePrefix = "top-";
constexpr uint64_t kPollInterval = 250 * shm::kMillisecond;
/// Short enough for keys to answer at once.
constexpr uint64_t kLongestSleep = 50 * shm::kMillisecond;
constexpr shm::RingSettings kRing{.num_subbuf = 32, .on_full = shm::OnFull::kDiscard};

/// Marks the session's ring as finished, so that it no longer keeps a dead process's segment from removal.
void let_go(const shm::SegmentFile& file, uint64_t session) {
  const unsigned ring = file.segment().ring_of(session);
  if (ring == shm::kMaxRings) return;
  file.header().rings[ring].progress.left.store(1);
  file.header().rings[ring].progress.finished.store(1);
}

}  // namespace

Monitor::Monitor(Sessions& sessions, shm::Scope scope, const std::vector<std::string>& patterns,
                 const Breakdown& breakdown, const std::function<void(uint64_t)>& announce,
                 std::function<void(const shm::SegmentFile&)> observe)
    : directory_(sessions.directory()),
      observe_(std::move(observe)),
      shared_(breakdown),
      // `status` and `inspect` explain an unsound segment.
      arrivals_(directory_, true, [](const std::string&) {}) {
  {
    shm::Transaction transaction(directory_);
    session_ = create_own_session(transaction, kNamePrefix, kRing, scope).id;
    for (const std::string& pattern : patterns) transaction.add_rule(session_, {}, pattern, true, 0);
    if (patterns.empty()) {
      transaction.add_rule(session_, {}, "*", true, 0);
      // These can slow a program severalfold, so they are on only if -e names them.
      for (const char* hooks : {shm::names::kFunctionGlob, shm::names::kMallocGlob, shm::names::kLockGlob})
        transaction.add_rule(session_, {}, hooks, false, 0);
    }
    lock_ = directory_.hold(shm::collector_lock_byte(session_), shm::LockMode::kTry);
    directory_.control().live_of(session_).collector_pid.store(getpid());
    announce(session_);
    frame_began_ns_ = shm::monotonic_ns();
    transaction.commit();
  }
  sessions.warn_of_refusals(session_);
}

void Monitor::discover() {
  arrivals_.look(session_,
                 [&](std::unique_ptr<shm::SegmentFile> file, unsigned ring, uint64_t /*opened_ns*/) {
                   const uint64_t id = file->segment_name().id;
                   const int32_t pid = file->visible_pid();
                   meters_[id] = {std::make_unique<Meter>(std::move(file), ring, shared_), pid};
                 });
}

void Monitor::drain_all() {
  next_poll_ns_ = shm::monotonic_ns() + kPollInterval;
  std::vector<shm::SegmentName> ended;
  for (auto& [id, watched] : meters_) {
    const shm::SegmentFile& file = watched.meter->file();
    const bool running = file.alive();
    watched.meter->drain(true);
    observe_(file);
    if (running) continue;
    watched.meter->report(describe(watched, false), frame_);
    let_go(file, session_);
    ended.push_back(file.segment_name());
  }
  if (ended.empty()) return;
  const auto sweeper = directory_.sweeper(20 * shm::kMillisecond);
  for (const shm::SegmentName name : ended) {
    meters_.erase(name.id);
    sweeper->settle(name);
  }
}

bool Monitor::step(uint64_t deadline_ns) {
  shm::SessionLive& live = directory_.control().live_of(session_);
  const uint32_t doorbell = live.doorbell.load();
  if (live.closing.load() != 0) return false;
  live.heartbeat.fetch_add(1);
  // There is no trace for `flush` or `stop` to wait for.
  live.flush_done.store(live.flush_asked.load());
  discover();
  bool busy = false;
  for (auto& [id, watched] : meters_) busy |= watched.meter->drain(false);
  if (shm::monotonic_ns() >= next_poll_ns_) drain_all();
  const uint64_t now = shm::monotonic_ns();
  if (busy || now >= deadline_ns) return true;
  live.sleep.store(shm::CollectorSleep::kAsleep);
  shm::futex_wait(live.doorbell, doorbell, std::min(kLongestSleep, deadline_ns - now));
  live.sleep.store(shm::CollectorSleep::kAwake);
  return true;
}

Frame::Process Monitor::describe(const Watched& watched, bool running) const {
  const shm::SegmentFile& file = watched.meter->file();
  Frame::Process process{watched.pid, std::string(shm::text_of(file.process().name)), running};
  for (unsigned ring = 0; ring < shm::kMaxRings; ++ring) {
    const shm::RingHeader& header = file.header().rings[ring];
    const uint64_t session = header.session.load();
    if (session == 0 || header.used.load() == 0) continue;
    // In this order, a loss that is just being written is missed once rather than counted twice.
    const uint64_t written = header.progress.lost.load();
    const shm::Census census = shm::take_census(file, ring);
    process.ring_fill = std::max(process.ring_fill, census.fill);
    if (shm::text_of(header.session_name).starts_with(kNamePrefix)) continue;
    process.lost += written + shm::total_lost(census.lost);
    // A flight recorder overwrites events by design, so those are not losses.
    if (!directory_.has_collector(session)) process.lost -= census.lost[size_t(shm::LossCause::kOverwritten)];
  }
  return process;
}

Frame Monitor::take_frame() {
  discover();
  drain_all();
  Frame frame = std::exchange(frame_, {});
  frame.breakdown = &shared_.breakdown;
  frame.time = shm::monotonic_ns();
  for (auto& [id, watched] : meters_) watched.meter->report(describe(watched, true), frame);
  const uint64_t elapsed = std::max<uint64_t>(frame.time - std::exchange(frame_began_ns_, frame.time), 1);
  const double seconds = double(elapsed) / shm::kSecond;
  for (Frame::Process& process : frame.processes) process.rate /= seconds;
  for (Frame::Marker& marker : frame.markers) marker.rate /= seconds;
  frame.sort();
  return frame;
}

void Monitor::clear_up(shm::SharedDirectory& directory, uint64_t session) {
  // A killed process may close its files in any order.
  for (int waits = 0; waits < 1000 && directory.has_collector(session); ++waits) usleep(1000);
  shm::Transaction(directory).commit();
  // If it was never published, the id may now be another's.
  if (directory.tables().view().find(session) != nullptr) return;
  const auto sweeper = directory.sweeper(shm::kSecond);
  for (const auto& file : shm::open_segments(directory.fd(), true, [](const std::string&) {})) {
    if (file->segment().ring_of(session) == shm::kMaxRings) continue;
    let_go(*file, session);
    sweeper->settle(file->segment_name());
  }
}

}  // namespace shmtrace::ctl
