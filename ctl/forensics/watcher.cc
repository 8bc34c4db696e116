// Decodes each watched process's ring, and tests its events against the trigger's condition.
#include "ctl/forensics/watcher.h"

#include <fmt/core.h>

#include <set>

#include "base/log.h"
#include "base/printable.h"
#include "base/units.h"
#include "collector/drain/ring_decoder.h"
#include "shm/filter/glob.h"
#include "shm/rules.h"
#include "trace/model/crossing_queue.h"

namespace shmtrace::ctl {
namespace {

using trace::Event;

constexpr uint64_t kProbeInterval = 50 * shm::kMillisecond;
constexpr size_t kMaxNamedThreads = 65536;

struct EventSource {
  const Event& event;
  shm::Selection selection;
  std::string_view name;

  shm::FieldType type(size_t i) const { return event.type->fields[selection.marker_field(i)].type; }
  shm::FieldValue value(size_t i) const { return event.values[selection.marker_field(i)]; }
  int32_t tid() const { return event.origin.tid; }
  int32_t pid() const { return event.origin.pid; }
  int32_t cpu() const { return event.cpu; }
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
      const uint64_t scanned_ns = shm::monotonic_ns();
      const shm::Scan scan = decoder_.reader().scan();
      watcher_.busy_ |= std::any_of(scan.pieces.begin(), scan.pieces.end(),
                                    [](const shm::Piece& piece) { return piece.full(); });
      decoder_.decode(scan, *this);
      decoder_.take_advances();
      crossing_.release(scanned_ns, tree_,
                        [&](const Event& end, uint64_t passes, const trace::CallTree::Slice* slice) {
                          judge_end(end, passes != 0, slice);
                        });
    }
    if (dead && watcher_.condition_.on_crash && file_->header().end.load() == shm::ImageEnd::kNone) {
      fire({seen_alive_ns_,
            shm::monotonic_ns(),
            fmt::format("process {} died", file_->process().identity.pid),
            {file_, ring_, true}});
    }
    return !dead;
  }

 private:
  struct Interest {
    bool matches = false;
    std::optional<shm::Selection> selection;  // Empty if the filter does not suit it.
  };
  /// A slice's tag: what the filter made of its beginning.
  enum Tag : uint8_t { kFails, kPasses, kEndDecides };

  /// Gives an event to the tree. In a ring all calls have one class, so each function gets one of its own
  /// here.
  const trace::CallTree::Slice* pair(const Event& event, Tag tag = kFails) {
    if (trace::crosses_threads(*event.type)) {
      crossing_.add(event, tag);
      return nullptr;
    }
    const trace::EventClass* type = event.type;
    if (trace::is_call(type->kind)) {
      const uint64_t address = shm::CallWord{event.values[0].bits}.address();
      trace::EventClass& own = call_classes_[{address, type->kind}];
      if (own.name.empty()) own.name = fmt::format("{:#x}", address);
      own.kind = type->kind;
      type = &own;
    }
    return tree_.add({event.origin, event.time, type, {}}, tag);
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
    if (thread_names_.size() >= forget_at_) {
      std::erase_if(thread_names_,
                    [&](const auto& entry) { return !tree_.has_open(decoder_.origin(entry.first)); });
      forget_at_ = thread_names_.size() + kMaxNamedThreads;
    }
    thread_name_ = &thread_names_[origin.tid];
  }
  void on_thread_name(trace::Origin /*origin*/, uint64_t /*time*/, std::string_view name) override {
    *thread_name_ = name;
  }

  void on_event(const Event& event, collector::RecordType& record, uint64_t /*ticks*/) override {
    const Interest& interest = interest_in(record);
    if (!interest.matches) return;
    const shm::MarkerKind kind = event.type->kind;
    EventSource source{event, interest.selection.value_or(shm::Selection{}), *thread_name_};
    const bool passes = interest.selection && shm::evaluate(watcher_.condition_.filter, source);
    if (trace::is_end(kind)) return on_end(event, passes);
    const bool is_judged = watcher_.condition_.slower_than_ns == 0 && interest.selection;
    if (is_judged && passes) fire(event.time, event, " fired");
    if (trace::is_begin(kind) && (!is_judged || ends_can_decide()))
      pair(event, !interest.selection ? kEndDecides : passes && !is_judged ? kPasses : kFails);
  }

  bool ends_can_decide() const {
    return watcher_.condition_.slower_than_ns == 0 && watcher_.condition_.filter.field_count != 0;
  }

  void on_end(const Event& event, bool passes) {
    if (trace::crosses_threads(*event.type)) return crossing_.add(event, passes ? 1 : 0);
    judge_end(event, passes, pair(event));
  }

  void judge_end(const Event& event, bool passes, const trace::CallTree::Slice* slice) {
    if (slice == nullptr) {
      // It began before we watched, in a gap, or on another thread.
      if (passes && ends_can_decide()) fire(event.time, event, " ended");
      return;
    }
    const uint64_t duration = event.time - std::min(slice->begin, event.time);
    const uint64_t least = watcher_.condition_.slower_than_ns;
    if ((slice->tag == kEndDecides ? passes : slice->tag == kPasses) && (least == 0 || duration > least))
      fire(slice->begin, event, fmt::format(" took {}", base::format_duration(duration)));
  }

  void warn_if_reused(const trace::CallTree::Slice& slice) {
    if (slice.unpaired != trace::Unpaired::kIdReused || !reused_.insert(slice.subject).second) return;
    base::log_warning(
        fmt::format("process {} has reused an id of '{}' before its end; such spans cannot be timed",
                    slice.origin.pid, base::printable(tree_.subject(slice.subject).name)));
  }

  // After a gap, an end might be paired with another span's begin.
  void on_loss(const collector::Loss& loss) override {
    crossing_.add(loss.gap());
    if (loss.origin.tid != 0) tree_.end_all(loss.origin);
    if (loss.end >= watcher_.since_ns_) watcher_.missed_ += loss.count;
  }

  void fire(uint64_t began, const Event& event, const std::string& what) {
    if (event.time >= watcher_.since_ns_)
      (*fire_)({began,
                event.time,
                fmt::format("{}{} in process {}", event.type->name, what, event.origin.pid),
                {file_, ring_, true}});
  }

  Watcher& watcher_;
  std::shared_ptr<shm::SegmentFile> file_;
  unsigned ring_;
  uint64_t seen_alive_ns_;
  collector::RingDecoder decoder_;
  std::vector<Interest> interests_;
  std::map<std::pair<uint64_t, shm::MarkerKind>, trace::EventClass> call_classes_;  // By address and kind.
  trace::CallTree tree_{[this](const trace::CallTree::Slice& slice) { warn_if_reused(slice); }};
  std::set<uint32_t> reused_;  // The subjects that have been warned of.
  trace::CrossingQueue crossing_;
  std::map<int32_t, std::string> thread_names_;
  std::string* thread_name_ = nullptr;  // Of the current run's thread.
  size_t forget_at_ = kMaxNamedThreads;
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
