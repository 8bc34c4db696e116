#include "collector/drain/snapshot.h"

#include "collector/drain/process_feed.h"

namespace shmtrace::collector {

std::string describe_damage(const shm::SegmentFile& file, bool damaged) {
  if (!damaged && !file.cut_short()) return {};
  return file.name() + (file.cut_short() ? " is cut short" : " is damaged") +
         "; only what is sound in it was read";
}

SnapshotSummary write_snapshot(std::vector<RingSource> sources, const std::string& directory,
                               const std::string& session, Window window, const shm::Warn& warn) {
  TraceOptions options;
  options.directory = directory;
  options.session = session;
  // The segments may come from another boot, where CLOCK_MONOTONIC began at another time.
  if (!sources.empty()) options.clock_offset_ns = sources.back().file->process().calendar_offset_ns;
  TraceWriter writer(options);
  Timeline timeline;
  SnapshotSummary summary;
  for (RingSource& source : sources) {
    ProcessFeed feed(std::move(source.file), source.ring, timeline, writer, Start::kOldest, window);
    const shm::SegmentFile& file = feed.file();
    const shm::ImageEnd end = file.header().end.load();
    const bool dead = !file.alive_when_opened();
    if (feed.decoder().bound_ns() > window.until) continue;
    if (dead && end != shm::ImageEnd::kNone && file.header().ended_ns.load() < window.from) continue;

    const shm::Scan scan = feed.scan();
    feed.describe(true);
    feed.write_events(scan);
    feed.restate();
    if (dead) feed.write_departure();
    if (dead && end != shm::ImageEnd::kExec) feed.write_end(0, std::nullopt);
    summary.tally += feed.sink().tally();
    ++summary.processes;
    for (const std::string& warning : feed.calls().take_warnings()) warn(warning);
    if (const std::string damage = describe_damage(file, feed.decoder().damaged()); !damage.empty())
      warn(damage);
  }
  writer.commit({});
  summary.bytes = writer.totals().bytes;
  return summary;
}

}  // namespace shmtrace::collector
