// Writes a snapshot, leaving out the dead processes that have nothing in its time window.
#include "collector/drain/snapshot.h"

#include <fmt/core.h>

#include "collector/drain/process_feed.h"
#include "collector/drain/range_log.h"
#include "shm/text.h"
#include "trace/ctf/event_ranges.h"

namespace shmtrace::collector {
namespace {

class WindowProbe final : public EventSink {
 public:
  explicit WindowProbe(Window window) : window_(window) {}

  void on_event(const trace::Event& event, RecordType& /*type*/, uint64_t /*ticks*/) override {
    note(event.time, event.time);
  }
  void on_loss(const Loss& loss) override { note(loss.begin, std::max(loss.begin, loss.end)); }
  bool found() const { return found_; }

 private:
  void note(uint64_t begin, uint64_t end) { found_ |= end >= window_.from && begin <= window_.until; }

  Window window_;
  bool found_ = false;
};

// Whether a dead process has no event and no loss in the window.
bool is_outside(Window window, const RingSource& source, Timeline& timeline) {
  if (window.from == 0 && window.until == UINT64_MAX) return false;
  const shm::SegmentHeader& header = source.file->header();
  if (header.end.load() != shm::ImageEnd::kNone && header.ended_ns.load() < window.from) return true;
  RingDecoder decoder(*source.file, source.ring, timeline, Start::kOldest);
  WindowProbe probe(window);
  decoder.decode(decoder.reader().scan(), probe);
  return !probe.found();
}

// For EventRange::ring. A ring numbers its events afresh each time that it is bound to a session.
uint64_t identity_of(const shm::SegmentFile& file, unsigned ring) {
  const shm::RingHeader& header = file.header().rings[ring];
  uint64_t hash = shm::kHashSeed;
  for (const uint64_t word : {file.process().started.ns, uint64_t(file.process().identity.pid),
                              uint64_t{file.process().image}, header.session.load(), header.bound_ns.load()})
    hash = shm::hash_word(word, hash);
  return hash >> 1;
}

}  // namespace

std::string describe_damage(const shm::SegmentFile& file, bool damaged) {
  if (!damaged && !file.cut_short()) return {};
  return fmt::format("{} is {}; only what is sound in it was read", file.name(),
                     file.cut_short() ? "cut short" : "damaged");
}

SnapshotSummary write_snapshot(std::vector<RingSource> sources, const std::string& directory,
                               const std::string& session, Window window, const shm::Warn& warn,
                               const std::function<Tally(trace::TraceWriter&)>& add_more) {
  trace::TraceOptions options;
  options.directory = directory;
  options.session = session;
  // The segments may come from another boot, where CLOCK_MONOTONIC began at another time.
  if (!sources.empty()) options.clock_offset_ns = sources.back().file->process().calendar_offset_ns;
  trace::TraceWriter writer(options);
  Timeline timeline;
  SnapshotSummary summary;
  std::vector<trace::EventRange> ranges;
  for (RingSource& source : sources) {
    const bool dead = !source.file->alive();
    if (dead && !source.is_subject && is_outside(window, source, timeline)) continue;
    RangeLog range_log(ranges, identity_of(*source.file, source.ring));
    ProcessFeed feed(std::move(source.file), source.ring, timeline, writer, Start::kOldest, window);
    const shm::SegmentFile& file = feed.file();
    const shm::ImageEnd end = file.header().end.load();
    if (feed.decoder().bound_ns() > window.until) continue;

    feed.sink().log_ranges(&range_log);
    const shm::Scan scan = feed.scan();
    feed.describe(true);
    feed.write_events(scan);
    feed.restate();
    if (dead) feed.write_departure();
    if (dead && end != shm::ImageEnd::kExec) feed.write_end(0, std::nullopt);
    summary.tally += feed.sink().tally();
    if (source.is_subject) summary.subject_events += feed.sink().tally().kept;
    ++summary.processes;
    for (const std::string& warning : feed.calls().take_warnings()) warn(warning);
    if (const std::string damage = describe_damage(file, feed.decoder().damaged()); !damage.empty())
      warn(damage);
  }
  if (add_more) summary.tally += add_more(writer);
  writer.commit({});
  writer.check_files();
  if (const auto damage = writer.take_warnings(); !damage.empty()) throw std::runtime_error(damage.front());
  trace::write_event_ranges(directory, ranges);
  summary.bytes = writer.close();
  return summary;
}

}  // namespace shmtrace::collector
