// Collects each thread's last events, and reads its open spans and calls from its slot.
#include "ctl/forensics/last_events.h"

#include "collector/drain/call_writer.h"

namespace shmtrace::ctl {
namespace {

bool earlier(const trace::Event& a, const trace::Event& b) { return a.time < b.time; }

// An END or an exit that runs while its marker is off leaves its frame behind, so only an unbroken spell of
// being on is proof.
bool was_on_since(const shm::MarkerEntry& marker, uint64_t time) {
  constexpr uint64_t kDatingMargin = 10'000;
  return shm::Route{marker.route.load()}.rings() != 0 && time + kDatingMargin >= marker.enabled_ns.load();
}

}  // namespace

LastEvents::LastEvents(const shm::SegmentFile& file, unsigned ring, size_t per_thread)
    : per_thread_(per_thread),
      decoder_(file, ring, timeline_, collector::Start::kOldest),
      symbols_(file, decoder_.catalogue()) {
  read_frames(file.segment());
  const shm::Scan scan = decoder_.reader().scan();
  if (file.alive_when_opened()) decoder_.copy_ahead(scan);
  decoder_.decode(scan, *this);
  symbols_.refresh();
  for (uint32_t writer = 0; writer < file.segment().thread_count(); ++writer) {
    add_open_calls(file.segment(), writer);
    const shm::ThreadSlot& slot = file.segment().thread(writer);
    const auto history = threads_.find(slot.tid.load());
    if (history != threads_.end() && !slot.name_at_end().empty()) history->second.name = slot.name_at_end();
  }
  for (auto& [ticks, open] : frames_) add_open_span(open);
  for (auto& [key, latest] : async_) {
    if (latest.type->role == trace::Role::kAsyncBegin)
      thread(latest.origin.tid).open_spans.push_back(std::move(latest));
  }
  for (auto& [tid, history] : threads_) {
    trim(history);
    for (trace::Event& event : history.events) name_call(event);
    std::stable_sort(history.open_spans.begin(), history.open_spans.end(), earlier);
    std::sort(history.gaps.begin(), history.gaps.end(),
              [](const auto& a, const auto& b) { return a.begin < b.begin; });
    if (history.events.size() == history.held || history.events.empty()) continue;
    std::erase_if(history.gaps,
                  [first = history.events.front().time](const trace::Gap& gap) { return gap.end < first; });
  }
}

ThreadHistory& LastEvents::thread(int32_t tid) {
  ThreadHistory& history = threads_[tid];
  history.tid = tid;
  return history;
}

void LastEvents::read_frames(const shm::SegmentView& segment) {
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

void LastEvents::name_call(trace::Event& event) {
  if (!trace::is_call(event.type->kind)) return;
  const shm::CallWord word{event.values[0].bits};
  trace::EventClass type;
  type.name = symbols_.describe(symbols_.place_of(word.address(), event.time)).name;
  type.kind = event.type->kind;
  if (const char* mark = collector::mark_of(type.kind, word))
    type.fields.push_back({mark, shm::FieldType::kBool});
  static constexpr shm::FieldValue kSet{.bits = 1};
  event.values = {&kSet, type.fields.size()};
  event.type = &*call_classes_.insert(std::move(type)).first;
}

void LastEvents::add_open_calls(const shm::SegmentView& segment, uint32_t writer) {
  const shm::ThreadSlot& slot = segment.thread(writer);
  const uint64_t depth = std::min(slot.call_depth.load(), shm::kMaxCallDepth);
  const uint64_t offset = slot.calls.load();
  const int32_t tid = slot.tid.load();
  if (depth == 0 || tid <= 0 || offset % 8 != 0) return;
  const char* frames = segment.data(offset, depth * sizeof(shm::CallFrame));
  if (frames == nullptr) return;
  if (hooks_ == nullptr) {
    for (const shm::Marker& marker : decoder_.catalogue().markers()) {
      if (marker.shape.kind == shm::MarkerKind::kEntry) hooks_ = marker.entry;
    }
  }
  trace::EventClass entry;
  entry.kind = shm::MarkerKind::kEntry;
  uint64_t time = 0;
  for (const shm::CallFrame frame : std::span(reinterpret_cast<const shm::CallFrame*>(frames), depth)) {
    // A call that no session records has no time of its own.
    if (frame.ticks != 0) time = std::max(time, decoder_.time_of(writer, frame.ticks));
    if (hooks_ == nullptr || frame.function == 0 || ++open_calls_ > 4 * shm::kMaxCallDepth ||
        !was_on_since(*hooks_, time))
      return;
    const shm::FieldValue word{.bits = frame.function};
    name_call(
        thread(tid).open_spans.emplace_back(trace::Event{decoder_.origin(tid), time, &entry, {&word, 1}}));
  }
}

void LastEvents::add_open_span(OpenFrame& open) {
  const collector::RecordType* type = decoder_.types().find(open.frame.record);
  if (type == nullptr || type->type->kind != shm::MarkerKind::kBegin) return;
  if (open.begin.type == nullptr) {
    open.begin = trace::EventCopy(
        {decoder_.origin(open.tid), decoder_.time_of(open.writer, open.frame.ticks), type->type.get(), {}});
  }
  if (type->entry->shape.kind == shm::MarkerKind::kBegin && !was_on_since(*type->entry, open.begin.time))
    return;
  thread(open.tid).open_spans.push_back(std::move(open.begin));
}

void LastEvents::on_thread_name(trace::Origin origin, uint64_t /*time*/, std::string_view name) {
  thread(origin.tid).name = name;
}

void LastEvents::on_event(const trace::Event& event, collector::RecordType& /*type*/, uint64_t ticks) {
  for (auto [open, end] = frames_.equal_range(ticks); open != end; ++open) {
    const bool same = open->second.tid == event.origin.tid &&
                      decoder_.types().known().size() > open->second.frame.record &&
                      decoder_.types().known()[open->second.frame.record].type.get() == event.type;
    if (same) open->second.begin = trace::EventCopy(event);
  }
  if (trace::is_async(*event.type)) {
    trace::EventCopy& latest = async_[{event.type->name, event.values[0].bits}];
    if (latest.time <= event.time) latest.assign(event);
  }
  ThreadHistory& history = thread(event.origin.tid);
  ++history.held;
  history.events.emplace_back(event);
  if (history.events.size() > 2 * per_thread_ + 64) trim(history);
}

void LastEvents::on_loss(const collector::Loss& loss) { thread(loss.origin.tid).gaps.push_back(loss.gap()); }

// A signal handler's events come apart from its thread's others.
void LastEvents::trim(ThreadHistory& history) const {
  std::vector<trace::EventCopy>& events = history.events;
  if (!std::is_sorted(events.begin(), events.end(), earlier))
    std::stable_sort(events.begin(), events.end(), earlier);
  events.erase(events.begin(), events.end() - static_cast<ptrdiff_t>(std::min(events.size(), per_thread_)));
}

}  // namespace shmtrace::ctl
