#include "ctl/forensics/last_events.h"

namespace shmtrace::ctl {

KeptEvent::KeptEvent(const collector::Event& event)
    : origin(event.origin),
      time(event.time),
      type(event.type),
      values(event.values.begin(), event.values.end()) {
  size_t size = 0;
  for (const shm::FieldValue& value : values) size += value.data != nullptr ? value.size + 1 : 0;
  if (size == 0) return;
  bytes = std::make_unique<char[]>(size);
  char* out = bytes.get();
  for (shm::FieldValue& value : values) {
    if (value.data == nullptr) continue;
    value.data = static_cast<char*>(memcpy(out, value.data, value.size));
    out += value.size + 1;
  }
}

LastEvents::LastEvents(const shm::SegmentFile& file, unsigned ring, size_t per_thread)
    : per_thread_(per_thread), decoder_(file, ring, timeline_, collector::Start::kOldest) {
  read_frames(file.segment());
  const shm::Scan scan = decoder_.reader().scan();
  if (file.alive_when_opened()) decoder_.copy_ahead(scan);
  decoder_.decode(scan, *this);
  for (auto& [ticks, open] : frames_) add_open_span(open);
  for (auto& [tid, history] : threads_) {
    trim(history);
    std::sort(history.gaps.begin(), history.gaps.end(),
              [](const auto& a, const auto& b) { return a.begin < b.begin; });
    if (history.events.size() == history.held || history.events.empty()) continue;
    std::erase_if(history.gaps, [first = history.events.front().time](const collector::Gap& gap) {
      return gap.end < first;
    });
  }
}

ThreadHistory& LastEvents::thread(int32_t tid) {
  ThreadHistory& history = threads_[tid];
  history.tid = tid;
  return history;
}

void LastEvents::read_frames(const shm::Segment& segment) {
  for (uint32_t writer = 0; writer < segment.thread_count(); ++writer) {
    const shm::ThreadSlot& slot = segment.thread(writer);
    const uint32_t depth = std::min(slot.depth.load(), shm::kMaxFrames);
    const int32_t tid = slot.tid.load();
    if (depth == 0 || tid <= 0 || slot.exited.load() != 0) continue;
    thread(tid).forgotten_spans += slot.forgotten;
    for (const shm::Frame frame : std::span(slot.frames, depth))
      frames_.emplace(frame.ticks, OpenFrame{writer, tid, frame, {}});
  }
}

void LastEvents::add_open_span(OpenFrame& open) {
  const collector::RecordType* type = decoder_.types().find(open.frame.record);
  if (type == nullptr || type->type->kind != shm::MarkerKind::kBegin) return;
  if (open.begin.type == nullptr) {
    open.begin = KeptEvent(
        {decoder_.origin(open.tid), decoder_.time_of(open.writer, open.frame.ticks), type->type.get(), {}});
  }
  // An END that runs while its marker is off leaves the frame behind, so only an unbroken spell of being on
  // is proof.
  if (type->entry->shape.kind == shm::MarkerKind::kBegin) {
    constexpr uint64_t kDatingMargin = 10'000;
    if (shm::Route{type->entry->route.load()}.rings() == 0 ||
        open.begin.time + kDatingMargin < type->entry->enabled_ns.load())
      return;
  }
  thread(open.tid).open_spans.push_back(std::move(open.begin));
}

void LastEvents::on_thread_name(collector::Origin origin, uint64_t /*time*/, std::string_view name) {
  thread(origin.tid).name = name;
}

void LastEvents::on_event(const collector::Event& event, collector::RecordType& /*type*/, uint64_t ticks) {
  for (auto [open, end] = frames_.equal_range(ticks); open != end; ++open) {
    const bool same = open->second.tid == event.origin.tid &&
                      decoder_.types().known().size() > open->second.frame.record &&
                      decoder_.types().known()[open->second.frame.record].type.get() == event.type;
    if (same) open->second.begin = KeptEvent(event);
  }
  ThreadHistory& history = thread(event.origin.tid);
  ++history.held;
  history.events.emplace_back(event);
  if (history.events.size() > 2 * per_thread_ + 64) trim(history);
}

void LastEvents::on_loss(const collector::Loss& loss) { thread(loss.origin.tid).gaps.push_back(loss.gap()); }

// A signal handler's events come apart from its thread's others.
void LastEvents::trim(ThreadHistory& history) const {
  std::vector<KeptEvent>& events = history.events;
  const auto earlier = [](const KeptEvent& a, const KeptEvent& b) { return a.time < b.time; };
  if (!std::is_sorted(events.begin(), events.end(), earlier))
    std::stable_sort(events.begin(), events.end(), earlier);
  events.erase(events.begin(), events.end() - static_cast<ptrdiff_t>(std::min(events.size(), per_thread_)));
}

}  // namespace shmtrace::ctl
