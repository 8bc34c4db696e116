// The collector's loop. A round scans each ring, writes what is new, commits, and frees sub-buffers.
#include "collector/collector.h"

#include <fmt/core.h>

#include "collector/drain/snapshot.h"
#include "shm/kill_point.h"

namespace shmtrace::collector {
namespace {

using shm::CollectorSleep;
using shm::kMillisecond;

// How often sub-buffers that are still being written are read. Reading them more often would take their cache
// lines from the writers.
constexpr uint64_t kPollInterval = 100 * kMillisecond;
// While deliveries keep coming, the collector takes only short naps, so that writers need no system call to
// wake it.
constexpr uint64_t kNap = kMillisecond;
constexpr uint64_t kNapsAfterDelivery = 4 * kNap;
// Sub-buffers are freed at the end of a round, so a round takes only so much from each process.
constexpr uint64_t kRoundBudget = uint64_t{2} << 20;

shm::Fd take_lock(shm::SharedDirectory& directory, const shm::Session& session) {
  shm::Fd lock = directory.hold(shm::collector_lock_byte(session.id), shm::LockMode::kTry);
  if (lock) return lock;
  throw std::runtime_error(
      fmt::format("session '{}' has a collector already, process {}; stop that one first",
                  shm::text_of(session.name), directory.control().live_of(session.id).collector_pid.load()));
}

trace::TraceOptions trace_options(const shm::Session& session, const CollectorOptions& options) {
  return {options.output, std::string(shm::text_of(session.name)), session.id, options.rotation,
          options.resume};
}

}  // namespace

Collector::Collector(shm::SharedDirectory& directory, const shm::Session& session, CollectorOptions options)
    : directory_(directory),
      session_(session.id),
      live_(directory.control().live_of(session.id)),
      options_(std::move(options)),
      lock_(take_lock(directory, session)),
      index_({.kept_chunks = options_.rotation.keep}),
      writer_(trace_options(session, options_)),
      heartbeat_(live_),
      processes_(directory, session.id, writer_, options_.reaps, options_.warn, options_.patterns,
                 heartbeat_),
      backlog_(live_, session.ring),
      round_budget_(options_.rotation.size != 0 ? std::min(kRoundBudget, options_.rotation.size / 8 + 1)
                                                : kRoundBudget) {
  writer_.set_watcher(&index_);
  ProgressLog::replay(writer_.resumed_progress(), directory, session_);
  generation_ = directory.control().generation.load();
  // Count evictions from the checkpoint, if there is one. If an earlier collector wrote to another directory,
  // it is unknown which evictions came after it, so report them all.
  evicted_ = ProgressLog::evicted_in(writer_.resumed_progress())
                 .value_or(live_.output[0] != '\0' ? 0 : directory.control().live.evicted.load());
  report_evictions();
  shm::set_text(live_.output, options_.output);
  shm::set_text(live_.error, "");
  live_.rotate_size = options_.rotation.size;
  live_.rotate_every_ns = options_.rotation.every_ns;
  live_.keep = options_.rotation.keep;
  live_.traits.store(shm::SessionLive::kTellsOptions |
                     (options_.rotation.holds ? shm::SessionLive::kRunsCommand : 0U));
  live_.rotation_asked.store(0);
  live_.commands_failed.store(0);
  live_.commands_unfinished.store(0);
  note_own_pid();
  heartbeat_.beat();
  live_.abandoned.store(0);
}

Collector::~Collector() {
  if (!session_exists()) return;
  live_.abandoned.store(1);
  live_.sleep.store(CollectorSleep::kAwake);
  if (live_.error[0] == '\0') live_.traits.store(0);
  live_.collector_pid.store(0);
}

template <class Work>
auto Collector::reporting_errors(Work work) {
  try {
    return work();
  } catch (const std::exception& error) {
    shm::set_text(live_.error, error.what());
    throw;
  }
}

bool Collector::step(uint64_t max_sleep_ns) {
  for (const auto& feed : options_.kernel_feeds) max_sleep_ns = std::min(max_sleep_ns, feed->interval_ns());
  return reporting_errors([&] { return work(max_sleep_ns); });
}

void Collector::finish() {
  check_directory(UINT64_MAX - 1);
  report_evictions();
  if (session_exists()) reporting_errors([&] { flush(Round::kLast); });
  // A command may move the last chunk away, so a later collector must not go on in it.
  if (options_.rotation.holds && writer_.chunk_has_data()) reporting_errors([&] { writer_.rotate(); });
  for (auto& [image, process] : processes_.all()) options_.on_process(*process.feed);
}

// The accesses to `doorbell` and `sleep` are sequentially consistent, and pair with
// SessionLive::ring_doorbell(). A delivery after the first load makes the futex wait return at once.
bool Collector::work(uint64_t max_sleep_ns) {
  const uint32_t doorbell = live_.doorbell.load();
  if (live_.closing.load() != 0 || !session_exists()) return false;
  heartbeat_.beat();
  if (live_.flush_asked.load() != live_.flush_done.load()) flush(Round::kPoll);

  uint64_t now = shm::monotonic_ns();
  const bool poll = now >= next_poll_ns_;
  if (poll) {
    next_poll_ns_ = now + kPollInterval;
    check_directory(now);
  }
  directory_.control().live.free_space.measure(directory_.fd());
  // Between polls, look only for new processes: one of them may have rung the doorbell.
  processes_.refresh(poll ? Look::kAsDue : Look::kArrivals);
  const Outcome outcome = run_round(poll ? Round::kPoll : Round::kDeliveries);
  if (outcome.more) return true;

  now = shm::monotonic_ns();
  if (outcome.delivered) last_delivery_ns_ = now;
  const bool nap = now - last_delivery_ns_ < kNapsAfterDelivery || outcome.must_poll;
  live_.sleep.store(nap ? CollectorSleep::kNapping : CollectorSleep::kAsleep);
  SHMTRACE_KILL_POINT("collector.asleep");
  shm::futex_wait(
      live_.doorbell, doorbell,
      std::min({max_sleep_ns, nap ? kNap : kPollInterval, next_poll_ns_ - std::min(now, next_poll_ns_)}));
  live_.sleep.store(CollectorSleep::kAwake);
  return true;
}

// Reads each ring up to where it was when the flush began, so it ends however fast the writers go on.
void Collector::flush(Round round) {
  const uint32_t asked = live_.flush_asked.load();
  const bool rotates = live_.rotation_asked.exchange(0) != 0;
  const uint64_t chunk_before = writer_.chunk_number();
  processes_.refresh(Look::kThorough);
  for (auto& [image, process] : processes_.all())
    process.flush_until = process.feed->file().header().stamp.load();
  const auto waiting = [](const auto& entry) { return entry.second.flush_until.has_value(); };
  do {
    run_round(round);
  } while (std::any_of(processes_.all().begin(), processes_.all().end(), waiting));
  if (rotates) rotate_on_request(chunk_before);
  save_index(round);
  // The command that asked for the flush reads this, and fails if it is set.
  shm::set_text(live_.error, shortfall());
  SHMTRACE_KILL_POINT("collector.flushed");
  // Sequentially consistent; pairs with the load in Sessions::flush().
  live_.flush_done.store(asked);
  shm::futex_wake_all(live_.flush_done);
}

// If the flush itself has just ended a chunk, that one will do.
void Collector::rotate_on_request(uint64_t chunk_at_request) {
  if (writer_.chunk_has_data() || writer_.chunk_number() == chunk_at_request) writer_.rotate();
  next_poll_ns_ = 0;
  live_.finished_chunk.store(static_cast<uint32_t>(writer_.chunk_number() - 1));
}

void Collector::save_index(Round round) try {
  index_.save(options_.output, round == Round::kLast ? UINT64_MAX : caught_up_ns_);
} catch (const std::runtime_error& error) {
  options_.warn(fmt::format("the first --from will read the whole trace: {}", error.what()));
}

Collector::Outcome Collector::run_round(Round round) {
  const uint64_t begun = shm::monotonic_ns();
  Outcome outcome;
  backlog_.update(processes_);
  for (auto& [image, process] : processes_.all()) drain(process, round, outcome);
  if (round != Round::kDeliveries && !outcome.more) caught_up_ns_ = begun;
  commit(round);
  index_.advance(caught_up_ns_);
  if (backlog_.holds_writers()) backlog_.update(processes_);
  return outcome;
}

void Collector::drain(Followed& process, Round round, Outcome& outcome) {
  ProcessFeed& feed = *process.feed;
  feed.calls().serve();
  if (options_.on_round) options_.on_round(feed.file(), heartbeat_);
  const bool whole = round != Round::kDeliveries;
  const shm::Scan scan = feed.scan({whole, round_budget_});
  // Describe a process in a new chunk only once it has something else to write. Otherwise an idle trace would
  // keep rotating.
  const bool has_news = !scan.pieces.empty() || !feed.ever_described() || feed.has_module_news() ||
                        (process.dead && !feed.departed());
  const bool had_states = feed.ever_described() && feed.ever_restated();
  if (!feed.ever_described()) {
    for (const std::string& warning : runtime_warnings_.take_outdated(directory_, session_, feed.file()))
      options_.warn(warning);
  }
  if (has_news) feed.describe(process.dead || round == Round::kLast, time_before_unread(feed));
  if (options_.unpatched != nullptr) note_unpatched(feed);
  feed.write_events(scan);
  if (!scan.pieces.empty()) heartbeat_.beat();
  outcome.delivered |= std::any_of(scan.pieces.begin(), scan.pieces.end(),
                                   [](const shm::Piece& piece) { return piece.full(); });
  outcome.more |= scan.cut;
  outcome.must_poll |= !process.dead && feed.file().header().report.realtime_asked.load() != 0;
  if (whole) {
    if (!scan.cut || (!process.dead && scan.horizon >= process.flush_until.value_or(0)))
      process.flush_until.reset();
    if (!scan.cut || !feed.ever_restated()) feed.restate();
    if (!scan.cut && process.dead) ProcessSet::conclude(process, round == Round::kLast);
  } else if (had_states && !feed.ever_restated()) {
    feed.restate();  // The new chunk may end before the next poll.
  }
  progress_.add(feed);
  // Save only recent times. The next event of a long idle thread cannot be dated before its last one by
  // mistake.
  progress_.add_times(feed, caught_up_ns_ - std::min(caught_up_ns_, shm::kHeartbeatTimeout));
  for (const std::string& warning : feed.calls().take_warnings()) options_.warn(warning);
  if (const bool has_losses = feed.sink().tally().total_lost() != 0;
      has_losses || (whole && (!scan.pieces.empty() || process.dead || round == Round::kLast))) {
    const unsigned ring = feed.file().segment().ring_of(session_) % shm::kMaxRings;
    for (const std::string& warning : runtime_warnings_.take_new(feed.file(), ring, has_losses))
      options_.warn(warning);
  }

  if (process.damage_reported) return;
  const std::string damage = describe_damage(feed.file(), feed.decoder().damaged());
  process.damage_reported = !damage.empty();
  if (process.damage_reported) options_.warn(damage);
}

// Once for each chunk, since a chunk may be read alone.
void Collector::note_unpatched(ProcessFeed& feed) {
  if (std::exchange(unpatched_chunk_, writer_.chunk()) != writer_.chunk()) unpatched_noted_ = 0;
  const auto unnoted = std::span(*options_.unpatched).subspan(unpatched_noted_);
  if (!unnoted.empty() && feed.note_unpatched(unnoted)) unpatched_noted_ += unnoted.size();
}

// Returns a time for a new chunk's state dump. It must be before all unread events, also one whose writer was
// kept waiting after it took its timestamp.
uint64_t Collector::time_before_unread(ProcessFeed& feed) const {
  return std::clamp(feed.decoder().last_ns(), caught_up_ns_ - std::min(caught_up_ns_, shm::kHeartbeatTimeout),
                    caught_up_ns_);
}

void Collector::commit(Round round) {
  Tally added;
  for (const auto& feed : options_.kernel_feeds) {
    const Heartbeat::SlowWork loading_symbols(&heartbeat_);
    added += feed->drain(writer_, round == Round::kLast);
  }
  SHMTRACE_KILL_POINT("collector.decoded");
  // A poll is always committed: it may have written a thread's new name, which changes no progress word.
  if (!progress_.empty() || round != Round::kDeliveries) writer_.commit(progress_.bytes(evicted_));
  if (round != Round::kDeliveries) writer_.check_files();
  SHMTRACE_KILL_POINT("collector.committed");
  progress_.apply();
  for (auto& [image, process] : processes_.all()) {
    process.feed->decoder().reader().release();
    const Tally tally = process.feed->sink().take_tally();
    added += tally;
    if (const uint64_t lost = tally.total_lost())
      process.feed->decoder().reader().ring().progress.lost.fetch_add(lost);
  }
  tally_ += added;
  if (added.kept != 0) live_.kept.fetch_add(added.kept);
  for (size_t cause = 0; cause < shm::kLossCauses; ++cause) {
    if (added.lost[cause] != 0) live_.lost[cause].fetch_add(added.lost[cause]);
  }
  processes_.retire(options_.on_process);
  if (writer_.rotate_if_due()) next_poll_ns_ = 0;
  for (const std::string& warning : writer_.take_warnings()) {
    options_.warn(warning);
    if (stream_damage_.empty()) stream_damage_ = warning;
  }
}

std::string Collector::shortfall() const {
  const std::string unreached = shm::describe_unreached(processes_.unreached());
  if (unreached.empty() && stream_damage_.empty()) return {};
  return fmt::format("the trace is incomplete: {}", unreached.empty() ? stream_damage_ : unreached);
}

bool Collector::session_exists() {
  const uint64_t generation = directory_.control().generation.load();
  if (std::exchange(generation_, generation) != generation)
    session_exists_ = directory_.tables().view().find(session_) != nullptr;
  return session_exists_;
}

void Collector::check_directory(uint64_t now) {
  if (now < next_directory_check_ns_) return;
  next_directory_check_ns_ = shm::monotonic_ns() + 5 * kPollInterval;
  if (!directory_.deleted()) return;
  next_directory_check_ns_ = UINT64_MAX;
  options_.warn(
      fmt::format("{} was deleted; the processes found so far are still recorded, but no new ones will be",
                  directory_.path()));
}

void Collector::report_evictions() {
  const uint32_t now = directory_.control().live.evicted.load();
  const uint32_t count = now - std::exchange(evicted_, now);
  // Segments are evicted only while their session has no collector, which cannot happen under `record`.
  if (count == 0 || !options_.resume) return;
  options_.warn(
      fmt::format("segments of dead processes were removed unread from {} to stay within its budget ({} of "
                  "them); any events that they held for this session are missing, and not counted as lost",
                  directory_.path(), count));
}

bool Collector::has_live_processes() {
  processes_.refresh(Look::kThorough);
  return std::any_of(processes_.all().begin(), processes_.all().end(),
                     [](const auto& entry) { return !entry.second.dead; });
}

}  // namespace shmtrace::collector
