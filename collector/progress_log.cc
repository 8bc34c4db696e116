// Encodes a round's progress for the trace's checkpoint, and stores it in the segments.
#include "collector/progress_log.h"

#include <unordered_map>

#include "shm/kill_point.h"
#include "shm/payload.h"

namespace shmtrace::collector {

void ProgressLog::add(ProcessFeed& feed) {
  const shm::SegmentName name = feed.file().segment_name();
  // By offset, since one word can have an address in each of several windows.
  std::unordered_map<uint32_t, size_t> known;
  for (const auto& [word, value] : feed.take_advances()) {
    const auto offset = static_cast<uint32_t>(feed.file().segment().offset_of(*word));
    const auto [place, is_new] = known.try_emplace(offset, entries_.size());
    if (!is_new) {
      entries_[place->second].after = value;
      continue;
    }
    entries_.push_back({name.id, name.pid, offset, word->load(), value});
    words_.push_back(word);
  }
}

void ProgressLog::add_times(ProcessFeed& feed, uint64_t since_ns) {
  const shm::SegmentName name = feed.file().segment_name();
  for (uint32_t writer = 0; writer < feed.decoder().writer_count(); ++writer) {
    if (const uint64_t time = feed.decoder().earliest_next_ns(writer); time > since_ns)
      times_.push_back({name.id, name.pid, kTime, writer, time});
  }
}

std::string ProgressLog::bytes(uint32_t evicted) const {
  std::string out;
  const Entry count{0, 0, kEvicted, 0, evicted};
  for (const std::span<const Entry> part : {std::span(entries_), std::span(times_), {&count, 1}}) {
    if (!part.empty()) out.append(reinterpret_cast<const char*>(part.data()), part.size_bytes());
  }
  return out;
}

void ProgressLog::restore_times(std::string_view bytes, ProcessFeed& feed) {
  for (; bytes.size() >= sizeof(Entry); bytes.remove_prefix(sizeof(Entry))) {
    const auto entry = shm::get<Entry>(bytes.data());
    if (entry.offset == kTime && entry.segment == feed.file().segment_name().id &&
        entry.before < feed.file().segment().thread_count())
      feed.decoder().date_no_earlier(static_cast<uint32_t>(entry.before), sane_ns(entry.after));
  }
}

std::optional<uint32_t> ProgressLog::evicted_in(std::string_view bytes) {
  if (bytes.size() < sizeof(Entry)) return std::nullopt;
  const auto last = shm::get<Entry>(bytes.data() + bytes.size() - sizeof(Entry));
  return last.offset == kEvicted ? std::optional(static_cast<uint32_t>(last.after)) : std::nullopt;
}

void ProgressLog::apply() {
  for (size_t i = 0; i < entries_.size(); ++i) {
    words_[i]->store(entries_[i].after);
    SHMTRACE_KILL_POINT("collector.progress_stored");
  }
  entries_.clear();
  times_.clear();
  words_.clear();
}

void ProgressLog::replay(std::string_view bytes, const shm::SharedDirectory& directory, uint64_t session) {
  std::unique_ptr<shm::SegmentFile> file;
  for (; bytes.size() >= sizeof(Entry); bytes.remove_prefix(sizeof(Entry))) {
    auto entry = shm::get<Entry>(bytes.data());
    if (entry.offset >= kEvicted) continue;
    try {
      if (file == nullptr || file->segment_name().id != entry.segment) {
        file = shm::SegmentFile::open(directory.fd(),
                                      shm::SegmentName{entry.segment, entry.pid}.text().c_str(), true);
      }
    } catch (const shm::BadSegment&) {
      continue;  // The collector reports it when it comes to it.
    }
    if (file == nullptr || file->segment().ring_of(session) == shm::kMaxRings) continue;
    // The CAS fails if the word was stored before the last collector died, or if a collector with another
    // output directory has moved it since.
    if (shm::Progress* word = file->segment().progress_at(entry.offset))
      word->compare_exchange_strong(entry.before, entry.after);
  }
}

}  // namespace shmtrace::collector
