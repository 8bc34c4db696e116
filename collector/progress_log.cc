#include "collector/progress_log.h"

#include <unordered_map>

#include "shm/kill_point.h"
#include "shm/payload.h"

namespace shmtrace::collector {

void ProgressLog::add(ProcessFeed& feed) {
  const shm::SegmentName name = feed.file().segment_name();
  std::unordered_map<shm::Progress*, size_t> known;
  for (const auto& [word, value] : feed.take_advances()) {
    const auto [place, is_new] = known.try_emplace(word, entries_.size());
    if (!is_new) {
      entries_[place->second].after = value;
      continue;
    }
    const auto offset = static_cast<uint32_t>(reinterpret_cast<char*>(word) - feed.file().segment().base());
    entries_.push_back({name.id, name.pid, offset, word->load(), value});
    words_.push_back(word);
  }
}

std::string_view ProgressLog::bytes() const {
  return {reinterpret_cast<const char*>(entries_.data()), entries_.size() * sizeof(Entry)};
}

void ProgressLog::apply() {
  for (size_t i = 0; i < entries_.size(); ++i) {
    words_[i]->store(entries_[i].after);
    SHMTRACE_KILL_POINT("collector.progress_stored");
  }
  entries_.clear();
  words_.clear();
}

void ProgressLog::replay(std::string_view bytes, const shm::SharedDirectory& directory, uint64_t session) {
  std::unique_ptr<shm::SegmentFile> file;
  for (; bytes.size() >= sizeof(Entry); bytes.remove_prefix(sizeof(Entry))) {
    auto entry = shm::get<Entry>(bytes.data());
    try {
      if (file == nullptr || file->segment_name().id != entry.segment) {
        file = shm::SegmentFile::open(directory.fd(),
                                      shm::SegmentName{entry.segment, entry.pid}.text().c_str(), true);
      }
    } catch (const shm::BadSegment&) {
      continue;  // The collector reports it when it comes to it.
    }
    if (file == nullptr || file->segment().ring_of(session) == shm::kMaxRings) continue;
    if (entry.offset % sizeof(shm::Progress) != 0 || entry.offset >= file->segment().layout().data) continue;
    // A word that has moved was stored already, or has since been moved on by a collector with another
    // directory.
    reinterpret_cast<shm::Progress*>(file->segment().base() + entry.offset)
        ->compare_exchange_strong(entry.before, entry.after);
  }
}

}  // namespace shmtrace::collector
