// The Trace Event Format: JSON, with one event to a line.

#include <unordered_set>
#include <utility>

#include "ctl/export/event_json.h"
#include "ctl/export/format.h"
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
  explicit Chrome(OutputFile& file) : file_(file), out_(file.text()) {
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

  void begin(Thread& thread, Slice& slice, const Edge& edge) override {
    add_edge('B', thread, slice, edge, "shmtrace_begin");
  }
  void end(Thread& thread, Slice& slice, const Edge& edge) override {
    add_edge('E', thread, slice, edge, "shmtrace_end");
  }

  void begin_async(Thread& thread, uint32_t track, const EventClass& type, const Edge& edge) override {
    start('B', type.name, *thread.process, kTrackTids + track, edge.time);
    finish_event(edge.event, "shmtrace_begin", edge.remark);
  }
  void end_async(Thread& thread, uint32_t track, const EventClass& type, const Edge& edge) override {
    start('E', type.name, *thread.process, kTrackTids + track, edge.time);
    finish_event(edge.event, "shmtrace_end", edge.remark);
  }

  void instant(Thread& thread, const Event& event, bool is_lone_end) override {
    start('i', event.type->name, *thread.process, thread.shown_tid, event.time);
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
    if (interval.gap != nullptr)
      base::JsonLine(out_ += R"(,"args":)")
          .add("count", interval.gap->count)
          .add("cause", interval.gap->cause)
          .close();
    out_ += '}';
  }

  void finish() override { out_ += "\n]}\n"; }

 private:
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

  void add_edge(char phase, Thread& thread, const Slice& slice, const Edge& edge,
                std::string_view remark_key) {
    // speedscope sorts beginnings apart from ends, and guesses the order of those with equal times.
    thread.memo = std::max(edge.time, thread.memo + 1);
    start(phase, slice.type->name, *thread.process, thread.shown_tid, thread.memo);
    finish_event(edge.event, remark_key, edge.remark);
  }

  void finish_event(const Event* event, std::string_view remark_key, std::string_view remark) {
    const bool has_fields = event != nullptr && (!event->values.empty() || has_extras(*event->type));
    if (has_fields || !remark.empty()) {
      base::JsonLine args(out_ += R"(,"args":)");
      if (has_fields) add_fields(args, *event, JsonReader::kJavaScript);
      if (!remark.empty()) args.add(remark_key, remark);
      args.close();
    }
    out_ += '}';
  }

  OutputFile& file_;
  std::string& out_;
  bool is_first_ = true;
  std::unordered_set<uint64_t> flows_;
};

}  // namespace

Format chrome_format() {
  const auto make = [](const ExportRequest& request) {
    return std::make_unique<Chrome>(request.output.as_file());
  };
  return {.name = "chrome",
          .purpose = "a timeline in JSON",
          .kind = Format::Kind::kTimeline,
          .endings = {".json"},
          .advice = "open it at https://ui.perfetto.dev",
          .make = make};
}

}  // namespace shmtrace::ctl
