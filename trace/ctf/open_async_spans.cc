// Keeps the latest event of each async id, and restates those that are beginnings.
#include "trace/ctf/open_async_spans.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include "trace/ctf/format.h"

namespace shmtrace::trace {
namespace {

// An end is remembered for this long, in case its beginning is still to be written.
constexpr uint64_t kEndsKeptNs = 1'000'000'000;
constexpr size_t kLeastIdsSwept = 4096;
// Past this many in one image, the older half are forgotten.
constexpr size_t kMostIds = 400'000;
// Spans that never end must not make each chunk larger than the last.
constexpr size_t kMostRestatedAsyncBytes = size_t{4} << 20;

}  // namespace

void OpenAsyncSpans::follow(Origin origin, uint64_t time, uint32_t class_id, uint32_t name,
                            std::string_view payload) {
  const EventClass& type = classes_.type(class_id);
  uint64_t id = 0;
  std::memcpy(&id, payload.data() + classes_.context_size(class_id), shm::unit_size(type.fields[0].type));
  Image& image = images_[{origin.pid, 0, origin.image}];
  if (image.by_id.size() >= image.sweep_at) sweep(image, time);
  Latest& latest = image.by_id[{name, shm::extend_scalar(type.fields[0].type, id)}];
  if (time < latest.time) return;
  latest.time = time;
  latest.is_open = type.role == Role::kAsyncBegin;
  if (!latest.is_open) return;
  latest.tid = origin.tid;
  latest.class_id = class_id;
  latest.payload = payload;
}

void OpenAsyncSpans::sweep(Image& image, uint64_t now) {
  std::erase_if(image.by_id, [&](const auto& entry) {
    return !entry.second.is_open && entry.second.time + kEndsKeptNs < now;
  });
  if (image.by_id.size() >= kMostIds / 2) {
    // Ends go first, and of each kind the oldest.
    std::vector<std::pair<bool, uint64_t>> ranks;
    ranks.reserve(image.by_id.size());
    for (const auto& [key, latest] : image.by_id) ranks.emplace_back(latest.is_open, latest.time);
    const auto last_kept = ranks.end() - ptrdiff_t{kMostIds / 2};
    std::nth_element(ranks.begin(), last_kept, ranks.end());
    std::erase_if(image.by_id, [&](const auto& entry) {
      return std::pair(entry.second.is_open, entry.second.time) < *last_kept;
    });
  }
  image.sweep_at = std::max(kLeastIdsSwept, 2 * image.by_id.size());
}

void OpenAsyncSpans::forget(Origin image, uint64_t time) {
  const auto found = images_.find({image.pid, 0, image.image});
  if (found == images_.end()) return;
  std::erase_if(found->second.by_id, [&](const auto& entry) { return entry.second.time < time; });
  if (found->second.by_id.empty()) images_.erase(found);
}

void OpenAsyncSpans::begin_chunk() {
  std::vector<std::pair<Origin, const Latest*>> open;
  for (const auto& [origin, image] : images_) {
    for (const auto& [key, latest] : image.by_id) {
      if (latest.is_open) open.emplace_back(origin, &latest);
    }
  }
  std::ranges::sort(open, std::greater(), [](const auto& span) { return span.second->time; });
  due_.clear();
  size_t bytes = 0;
  for (const auto& [origin, latest] : open) {
    bytes += kCompactHeaderBytes + sizeof(Origin) + latest->payload.size();
    if (bytes > kMostRestatedAsyncBytes) break;
    due_[origin].push_back(*latest);
  }
}

void OpenAsyncSpans::describe(Origin image, uint64_t time) {
  described_.emplace_back(Origin{image.pid, 0, image.image}, time);
}

void OpenAsyncSpans::restate() {
  for (const auto& [image, time] : std::exchange(described_, {})) {
    const auto due = due_.extract(image);
    if (due.empty()) continue;
    // Never before its true time: the chunk may have the end of an earlier span with its id.
    for (auto span = due.mapped().rbegin(); span != due.mapped().rend(); ++span)
      out_.add({image.pid, span->tid, image.image}, classes_.restated_class(span->class_id),
               std::max(time, span->time), span->payload);
  }
}

}  // namespace shmtrace::trace
