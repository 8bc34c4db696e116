#include "ctl/print/open_spans.h"

#include <algorithm>
#include <functional>
#include <string>

namespace shmtrace::ctl {
namespace {

/// Spans that never end must not use up memory, or the time to search past them.
constexpr size_t kMaxOpenSpans = 4096;
/// So many threads keep their memory while they have no open span.
constexpr size_t kKeptThreads = 256;

}  // namespace

OpenSpans::Place OpenSpans::place(const collector::Event& event) {
  const auto name_hash = [&] { return std::hash<std::string>{}(event.type->name); };
  if (event.type->kind == shm::MarkerKind::kBegin) {
    std::vector<Span>& spans = threads_[event.origin];
    if (spans.size() == kMaxOpenSpans) spans.erase(spans.begin(), spans.begin() + kMaxOpenSpans / 2);
    spans.push_back({name_hash(), event.time});
    return {spans.size() - 1};
  }
  const auto thread = threads_.find(event.origin);
  if (thread == threads_.end()) return {};
  std::vector<Span>& spans = thread->second;
  if (event.type->kind != shm::MarkerKind::kEnd) return {spans.size()};

  const auto found = std::find_if(spans.rbegin(), spans.rend(),
                                  [hash = name_hash()](const Span& span) { return span.name_hash == hash; });
  if (found == spans.rend()) return {spans.size()};
  const auto span = std::prev(found.base());
  const Place place{size_t(span - spans.begin()), event.time - std::min(event.time, span->begin)};
  spans.erase(span);
  if (spans.empty() && threads_.size() > kKeptThreads) threads_.erase(thread);
  return place;
}

void OpenSpans::forget(collector::Origin origin) {
  if (origin.tid != 0) {
    threads_.erase(origin);
    return;
  }
  auto thread = threads_.lower_bound({origin.pid, 0, 0});
  while (thread != threads_.end() && thread->first.pid == origin.pid) {
    thread = thread->first.image == origin.image ? threads_.erase(thread) : std::next(thread);
  }
}

}  // namespace shmtrace::ctl
