#include "ctl/forensics/watcher.h"

#include "base/units.h"
#include "collector/drain/ring_decoder.h"
#include "shm/filter/glob.h"
#include "shm/rules.h"

namespace shmtrace::ctl {
namespace {

using shm::MarkerKind;
using trace::Event;

constexpr uint64_t kProbeInterval = 50 * shm::kMillisecond;
constexpr size_t kMaxOpenSpans = 4096;
constexpr size_t kMaxIdleThreads = 65536;

struct EventSource {
  const Event& event;
  shm::Selection selection;
  std::string_view name;

  shm::FieldType type(size_t i) const { return event.type->fields[selection.marker_field(i)].type; }
  shm::FieldValue value(size_t i) const { return event.values[selection.marker_field(i)]; }
  int32_t tid() const { return event.origin.tid; }
  std::string_view thread_name() const { return name; }
};

}  // namespace

class Watcher::Watched final : collector::EventSink {
 public:
  Watched(Watcher& watcher, std::unique_ptr<shm::SegmentFile> file, unsigned ring, uint64_t opened_ns)
      : watcher_(watcher),
        file_(std::move(file)),
        ring_(ring),
        seen_alive_ns_(file_->alive_when_opened() ? opened_ns : file_->process().started.ns),
        decoder_(*file_, ring, watcher.timeline_, collector::Start::kOldest) {}

  // Returns false when the process is dead and has been read to its end.
  bool poll(bool probe, const std::function<void(Firing)>& fire) {
    const uint64_t asked_ns = probe ? shm::monotonic_ns() : 0;
    const bool dead = probe && !file_->alive();
    if (probe && !dead) seen_alive_ns_ = asked_ns;
    fire_ = &fire;
    if (!watcher_.condition_.patterns.empty()) {
      const shm::Scan scan = decoder_.reader().scan();
      watcher_.busy_ |= std::any_of(scan.pieces.begin(), scan.pieces.end(),
                                    [](const shm::Piece& piece) { return piece.full(); });
      decoder_.decode(scan, *this);
      decoder_.take_advances();
    }
    if (dead && watcher_.condition_.on_crash && file_->header().end.load() == shm::ImageEnd::kNone) {
      fire({seen_alive_ns_,
            shm::monotonic_ns(),
            "process " + std::to_string(file_->process().identity.pid) + " died",
            {file_, ring_, true}});
    }
    return !dead;
  }

 private:
  struct Interest {
    bool matches = false;
    std::optional<shm::Selection> selection;  // Empty if the filter does not suit it.
  };
  struct OpenSpan {
    const trace::EventClass* type;
    uint64_t function;
    uint64_t began;
    std::optional<bool> passes;  // Empty if it lacks the filter's fields, so that its end decides.
  };
  struct Thread {
    std::string name;
    std::vector<OpenSpan> spans;
  };

  static uint64_t function_of(const Event& event) {
    return trace::is_call(event.type->kind) ? shm::CallWord{event.values[0].bits}.address() : 0;
  }

  const Interest& interest_in(collector::RecordType& record) {
    if (record.class_id != collector::RecordType::kNone) return interests_[record.class_id];
    const Condition& condition = watcher_.condition_;
    const trace::EventClass& type = *record.type;
    const size_t seen = std::min(type.fields.size(), shm::kMaxSiteFields);
    shm::MarkerShape shape{type.kind, static_cast<uint8_t>(seen), 0, 0, {}};
    std::string names;
    for (size_t i = 0; i < seen; ++i) {
      shape.types[i] = type.fields[i].type;
      names += type.fields[i].name + '\0';
    }
    const auto matches = [&](const std::string& pattern) { return shm::glob_match(pattern, type.name); };
    record.class_id = static_cast<uint32_t>(interests_.size());
    interests_.push_back({std::any_of(condition.patterns.begin(), condition.patterns.end(), matches),
                          shm::select_fields(condition.filter, shape, names)});
    if (!interests_.back().matches) record.bypass();
    return interests_.back();
  }

  void begin_run(trace::Origin origin, size_t /*bytes*/) override {
    // A program that starts threads for ever must not grow the trigger.
    if (threads_.size() >= forget_at_) {
      std::erase_if(threads_, [](const auto& entry) { return entry.second.spans.empty(); });
      forget_at_ = threads_.size() + kMaxIdleThreads;
    }
    thread_ = &threads_[origin.tid];
  }
  void on_thread_name(trace::Origin /*origin*/, uint64_t /*time*/, std::string_view name) override {
    thread_->name = name;
  }

  void on_event(const Event& event, collector::RecordType& record, uint64_t /*ticks*/) override {
    const Interest& interest = interest_in(record);
    if (!interest.matches) return;
    const MarkerKind kind = event.type->kind;
    EventSource source{event, interest.selection.value_or(shm::Selection{}), thread_->name};
    const bool passes = interest.selection && shm::evaluate(watcher_.condition_.filter, source);
    if (trace::is_end(kind)) return on_end(event, passes);
    const bool is_judged = watcher_.condition_.slower_than_ns == 0 && interest.selection;
    if (is_judged && passes) fire(event.time, event, " fired");
    if (trace::is_begin(kind) && (!is_judged || ends_can_decide())) {
      if (thread_->spans.size() == kMaxOpenSpans)
        thread_->spans.erase(thread_->spans.begin(), thread_->spans.begin() + kMaxOpenSpans / 2);
      thread_->spans.push_back({event.type, function_of(event), event.time,
                                interest.selection ? std::optional(passes && !is_judged) : std::nullopt});
    }
  }

  bool ends_can_decide() const {
    return watcher_.condition_.slower_than_ns == 0 && watcher_.condition_.filter.field_count != 0;
  }

  void on_end(const Event& event, bool passes) {
    std::vector<OpenSpan>& spans = thread_->spans;
    const auto found = std::find_if(spans.rbegin(), spans.rend(), [&](const OpenSpan& span) {
      return span.function == function_of(event) && span.type->name == event.type->name;
    });
    if (found == spans.rend()) {
      // It began before we watched, in a gap, or on another thread.
      if (passes && ends_can_decide()) fire(event.time, event, " ended");
      return;
    }
    const OpenSpan span = *found;
    spans.erase(std::next(found).base());
    const uint64_t duration = event.time - std::min(span.began, event.time);
    const uint64_t least = watcher_.condition_.slower_than_ns;
    if (span.passes.value_or(passes) && (least == 0 || duration > least))
      fire(span.began, event, " took " + base::format_duration(duration));
  }

  // After a gap, an end might be paired with another span's begin.
  void on_loss(const collector::Loss& loss) override {
    if (const auto found = threads_.find(loss.origin.tid); found != threads_.end())
      found->second.spans.clear();
    if (loss.end >= watcher_.since_ns_) watcher_.missed_ += loss.count;
  }

  void fire(uint64_t began, const Event& event, const std::string& what) {
    if (event.time >= watcher_.since_ns_)
      (*fire_)({began,
                event.time,
                event.type->name + what + " in process " + std::to_string(event.origin.pid),
                {file_, ring_, true}});
  }

  Watcher& watcher_;
  std::shared_ptr<shm::SegmentFile> file_;
  unsigned ring_;
  uint64_t seen_alive_ns_;
  collector::RingDecoder decoder_;
  std::vector<Interest> interests_;
  std::map<int32_t, Thread> threads_;
  Thread* thread_ = nullptr;
  size_t forget_at_ = kMaxIdleThreads;
  const std::function<void(Firing)>* fire_ = nullptr;
};

Watcher::Watcher(shm::SharedDirectory& directory, uint64_t session, const Condition& condition,
                 shm::Warn warn)
    : directory_(directory),
      session_(session),
      condition_(condition),
      arrivals_(directory, false, std::move(warn)),
      lock_(directory.hold(shm::watcher_lock_byte(session), shm::LockMode::kShare)),
      since_ns_(shm::monotonic_ns()) {
  discover(false);
}

Watcher::~Watcher() = default;

void Watcher::discover(bool dead_too) {
  arrivals_.look(session_, [&](std::unique_ptr<shm::SegmentFile> file, unsigned ring, uint64_t opened_ns) {
    if (dead_too || file->alive_when_opened())
      watched_.push_back(std::make_unique<Watched>(*this, std::move(file), ring, opened_ns));
  });
}

void Watcher::poll(bool last, const std::function<void(Firing)>& fire) {
  discover(true);
  const uint64_t now = shm::monotonic_ns();
  const bool probe = last || now >= next_probe_ns_;
  if (probe) next_probe_ns_ = now + kProbeInterval;
  busy_ = false;
  std::erase_if(watched_, [&](const auto& watched) { return !watched->poll(probe, fire); });
}

void Watcher::pause() const { usleep(busy_ ? 200 : 4000); }

}  // namespace shmtrace::ctl
