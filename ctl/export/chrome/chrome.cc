// The Trace Event Format: JSON, with one event to a line.

#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "ctl/export/event_json.h"
#include "ctl/export/format.h"
#include "ctl/export/slice_labels.h"
#include "ctl/print/field_format.h"

namespace shmtrace::ctl {
namespace {

// The format has no tracks but threads, so others get numbers that no thread has.
constexpr int64_t kTrackTids = 1'000'000'000;

void append_microseconds(std::string& out, uint64_t ns) {
  base::append_number(out, ns / 1000);
  out += {'.', char('0' + ns / 100 % 10), char('0' + ns / 10 % 10), char('0' + ns % 10)};
}

class Chrome final : public Exporter {
 public:
  Chrome(OutputFile& file, const std::vector<std::string>& labels)
      : file_(file), out_(file.text()), labels_(labels) {
    out_ += R"({"displayTimeUnit":"ns","traceEvents":[)";
  }

  void introduce(const Thread& thread) override {
    if (thread.tid != 0) name("thread_name", *thread.process, thread.shown_tid, thread.name());
  }
  void introduce_track(const Thread& thread, uint32_t track, const std::string& text) override {
    name("thread_name", *thread.process, kTrackTids + track, text);
  }
  void forget(const Process& process) override {
    if (process.is_shown) name("process_name", process, process.shown_pid, process.label());
  }

  // A slice's memo is the number of its label.
  void begin(Thread& thread, Slice& slice, const Edge& edge) override {
    if (edge.event != nullptr) slice.memo = labels_.add(*edge.event);
    add_edge('B', thread, slice.track, *slice.type, slice.memo, edge);
  }
  void end(Thread& thread, Slice& slice, const Edge& edge) override {
    add_edge('E', thread, slice.track, *slice.type, slice.memo, edge);
  }
  void begin_aside(Thread& thread, Slice& slice, uint32_t track, const Edge& edge) override {
    add_edge('B', thread, track, *slice.type, slice.memo, edge);
  }
  void end_aside(Thread& thread, Slice& slice, uint32_t track, const Edge& edge) override {
    add_edge('E', thread, track, *slice.type, slice.memo, edge);
  }
  void complete(Thread& /*thread*/, Slice& slice, const Edge& /*edge*/) override {
    labels_.release(slice.memo);
  }

  void begin_async(Thread& thread, uint32_t track, const EventClass& type, const Edge& edge) override {
    add_edge('B', thread, track, type, async_labels_[track] = labels_.add(*edge.event), edge);
  }
  void end_async(Thread& thread, uint32_t track, const EventClass& type, const Edge& edge) override {
    add_edge('E', thread, track, type, async_labels_[track], edge);
    labels_.release(async_labels_[track]);
  }

  void instant(Thread& thread, const Event& event, bool is_lone_end) override {
    const uint64_t label = trace::is_note(*event.type) ? SliceLabels::kNone : labels_.add(event);
    start('i', name_of(*event.type, label), *thread.process, thread.shown_tid, event.time);
    labels_.release(label);
    out_ += R"(,"s":"t")";
    finish_event(&event, "shmtrace_begin", is_lone_end ? trace::kUnseen : "");
    if (event.type->role == trace::Role::kFlow) add_flow_step(thread, event);
  }

  void counter(Thread& thread, uint32_t /*track*/, const Event& event) override {
    start('C', event.type->name, *thread.process, thread.shown_tid, event.time);
    const shm::FieldType type = event.type->fields[0].type;
    append_field_json(out_ += R"(,"args":{"value":)",
                      type == shm::FieldType::kBool ? shm::FieldType::kU8 : type, event.values[0]);
    out_ += "}}";
  }

  void interval(const Thread& thread, const Interval& interval) override {
    start('X', interval.name, *thread.process, kTrackTids + interval.track, interval.begin);
    append_microseconds(out_ += R"(,"dur":)", interval.end - interval.begin);
    if (interval.sample != nullptr) {
      base::JsonLine(out_ += R"(,"args":)")
          .add("stack", stack_text(*interval.sample->stack))
          .add("state", interval.sample->is_off_cpu ? "asleep" : "on CPU")
          .close();
    }
    if (interval.gap != nullptr)
      base::JsonLine(out_ += R"(,"args":)")
          .add("count", interval.gap->count)
          .add("cause", interval.gap->cause)
          .close();
    out_ += '}';
  }

  void finish() override {
    labels_.check_fields();
    out_ += "\n]}\n";
  }

 private:
  const std::string& name_of(const EventClass& type, uint64_t label) const {
    return label == SliceLabels::kNone ? type.name : labels_.name(label);
  }

  void start(char phase, std::string_view name, const Process& process, int64_t tid, uint64_t time) {
    file_.spill();
    out_ += std::exchange(is_first_, false) ? "\n" : ",\n";
    base::append_json_string((out_.append(R"({"ph":")") += phase).append(R"(","name":)"), name);
    base::append_number(out_ += R"(,"pid":)", process.shown_pid);
    base::append_number(out_ += R"(,"tid":)", tid);
    if (phase != 'M') append_microseconds(out_ += R"(,"ts":)", time);
  }

  void name(std::string_view what, const Process& process, int64_t tid, const std::string& text) {
    if (text.empty()) return;
    start('M', what, process, tid, 0);
    base::JsonLine(out_ += R"(,"args":)").add("name", text).close().close();
  }

  // The first event of a flow starts it, and the others are steps. Each binds to the slice around it.
  void add_flow_step(const Thread& thread, const Event& event) {
    constexpr size_t kMaxFlows = 1'000'000;  // Past this many, arrows from the earlier ones are left out.
    if (flows_.size() == kMaxFlows) flows_.clear();
    const uint64_t id = flow_id_of(event);
    start(flows_.insert(id).second ? 's' : 't', event.type->name, *thread.process, thread.shown_tid,
          std::max(event.time, thread.memo));
    base::append_number(out_ += R"(,"cat":"flow","id":"0x)", id, 16);
    out_ += "\"}";
  }

  /// Track 0 is the thread's own.
  void add_edge(char phase, Thread& thread, uint32_t track, const EventClass& type, uint64_t label,
                const Edge& edge) {
    // speedscope sorts beginnings apart from ends, and guesses the order of those with equal times.
    if (track == 0) thread.memo = std::max(edge.time, thread.memo + 1);
    start(phase, name_of(type, label), *thread.process, track == 0 ? thread.shown_tid : kTrackTids + track,
          track == 0 ? thread.memo : edge.time);
    phase == 'B' ? finish_event(edge.event, "shmtrace_begin", edge.remark)
                 : finish_event(edge.event, "shmtrace_end", edge.remark, &type);
  }

  void finish_event(const Event* event, std::string_view remark_key, std::string_view remark,
                    const EventClass* beginning = nullptr) {
    const bool has_fields = event != nullptr && (!event->values.empty() || has_extras(*event->type));
    if (has_fields || !remark.empty()) {
      base::JsonLine args(out_ += R"(,"args":)");
      if (has_fields) add_fields(args, *event, JsonReader::kJavaScript, beginning);
      if (!remark.empty()) args.add(remark_key, remark);
      args.close();
    }
    out_ += '}';
  }

  OutputFile& file_;
  std::string& out_;
  SliceLabels labels_;
  std::unordered_map<uint32_t, uint64_t> async_labels_;  ///< By track.
  bool is_first_ = true;
  std::unordered_set<uint64_t> flows_;
};

}  // namespace

Format chrome_format() {
  const auto make = [](const ExportRequest& request) {
    return std::make_unique<Chrome>(request.output.as_file(), request.labels);
  };
  return {.name = "chrome",
          .purpose = "a timeline in JSON",
          .kind = Format::Kind::kTimeline,
          .endings = {".json"},
          .advice = "open it at https://ui.perfetto.dev",
          .make = make};
}

}  // namespace shmtrace::ctl
