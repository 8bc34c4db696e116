// Perfetto's protobuf: track events on one sequence. test/exports/perfetto.proto lists the fields used.

#include "ctl/export/event_json.h"
#include "ctl/export/format.h"
#include "ctl/export/perfetto/interning.h"
#include "ctl/export/perfetto/message.h"
#include "ctl/export/slice_labels.h"
#include "ctl/print/field_format.h"

namespace shmtrace::ctl::perfetto {
namespace {

using base::printable;
using shm::FieldType;

enum class EventType : uint8_t { kBegin = 1, kEnd, kInstant, kCounter };
constexpr uint32_t kClearsState = 1;
constexpr uint32_t kNeedsState = 2;

class Perfetto final : public Exporter {
 public:
  Perfetto(OutputFile& file, const std::vector<std::string>& labels) : out_(file), labels_(labels) {}

  // Perfetto keeps the first name that it hears, and an exec changes it. So the name comes last.
  void introduce(const Process& process) override { describe(process, ""); }
  void forget(const Process& process) override {
    if (process.is_shown) describe(process, process.label());
  }

  void introduce(const Thread& thread) override {
    if (thread.tid == 0) return;
    add_track(uuid_of(thread), [&](Message& descriptor) {
      Message task(descriptor, track::kThread);
      task.add_number(task::kPid, thread.process->shown_pid);
      task.add_number(task::kTid, thread.shown_tid);
      if (!thread.name().empty()) task.add_string(task::kThreadName, printable(thread.name()));
    });
  }

  void introduce_track(const Thread& thread, uint32_t number, const std::string& name) override {
    add_track(number, [&](Message& descriptor) {
      descriptor.add_string(track::kName, printable(name));
      descriptor.add_number(track::kParent, uuid_of(thread));
    });
  }

  void introduce_counter(const Process& process, uint32_t number, const std::string& name) override {
    add_track(number, [&](Message& descriptor) {
      descriptor.add_string(track::kName, printable(name));
      descriptor.add_number(track::kParent, uuid_of(process));
      descriptor.add_string(track::kCounter, "");
    });
  }

  // A slice's memo is the number of its label.
  void begin(Thread& thread, Slice& slice, const Edge& edge) override {
    if (edge.event != nullptr) slice.memo = labels_.add(*edge.event);
    add_begin(uuid_of(thread, slice), *slice.type, slice.memo, edge);
  }
  void end(Thread& thread, Slice& slice, const Edge& edge) override {
    add_end(uuid_of(thread, slice), *slice.type, edge);
  }
  void begin_aside(Thread& /*thread*/, Slice& slice, uint32_t number, const Edge& edge) override {
    add_begin(number, *slice.type, slice.memo, edge);
  }
  void end_aside(Thread& /*thread*/, Slice& slice, uint32_t number, const Edge& edge) override {
    add_end(number, *slice.type, edge);
  }
  void complete(Thread& /*thread*/, Slice& slice, const Edge& /*edge*/) override {
    labels_.release(slice.memo);
  }

  void begin_async(Thread& /*thread*/, uint32_t number, const EventClass& type, const Edge& edge) override {
    const uint64_t label = labels_.add(*edge.event);
    add_begin(number, type, label, edge);
    labels_.release(label);
  }
  void end_async(Thread& /*thread*/, uint32_t number, const EventClass& type, const Edge& edge) override {
    add_end(number, type, edge);
  }

  void instant(Thread& thread, const Event& event, bool is_lone_end) override {
    const uint64_t label = trace::is_note(*event.type) ? SliceLabels::kNone : labels_.add(event);
    add_event(EventType::kInstant, uuid_of(thread), event.time, [&](Message& message) {
      add_name(message, *event.type, label);
      if (event.type->role == trace::Role::kFlow) message.add_fixed64(event::kFlowIds, flow_id_of(event));
      annotate(message, &event, "shmtrace_begin", is_lone_end ? trace::kUnseen : "");
    });
    labels_.release(label);
  }

  void counter(Thread& /*thread*/, uint32_t number, const Event& event) override {
    const FieldType type = event.type->fields[0].type;
    const uint64_t bits = event.values[0].bits;
    add_event(EventType::kCounter, number, event.time, [&](Message& message) {
      if (shm::is_float(type)) {
        message.add_double(event::kDouble, double_of(type, bits));
      } else if (shm::is_signed(type) || bits <= INT64_MAX) {
        message.add_number(event::kInteger, int64_t(bits));
      } else {
        message.add_double(event::kDouble, double(bits));
      }
    });
  }

  void interval(const Thread& /*thread*/, const Interval& interval) override {
    add_event(EventType::kBegin, interval.track, interval.begin, [&](Message& message) {
      message.add_number(event::kNameId, interning_.event_name(interval.name));
      if (interval.sample != nullptr) {
        start_annotation(message, "stack")
            .add_number(annotation::kStringId, interning_.stack_as_text(*interval.sample->stack));
        annotate(message, nullptr, "state", interval.sample->is_off_cpu ? "asleep" : "on CPU");
      }
      if (interval.gap == nullptr) return;
      start_annotation(message, "count").add_number(annotation::kUnsigned, interval.gap->count);
      annotate(message, nullptr, "cause", interval.gap->cause);
    });
    add_event(EventType::kEnd, interval.track, interval.end, [](Message&) {});
  }

  // Besides its interval, a sample is given in Perfetto's own form, of which that draws flame graphs.
  void sample(Thread& thread, const Event& event, const Sample& sample) override {
    if (sample.is_off_cpu || sample.stack->empty()) return;
    add_packet([&](Message& message) {
      message.add_number(packet::kTimestamp, event.time);
      Message taken(message, packet::kSample);
      taken.add_number(sample::kPid, uint32_t(thread.process->shown_pid));
      taken.add_number(sample::kTid, uint32_t(thread.shown_tid));
      taken.add_number(sample::kCallStackId, interning_.call_stack(*sample.stack));
      taken.add_number(sample::kCpuTime, sampled_ns_ += sample.duration_ns);
    });
  }

  void finish() override {
    labels_.check_fields();
    // A file of no bytes is not recognised.
    if (is_first_) add_packet([](Message&) {});
    out_.flush();
  }

 private:
  // The numbers of tracks are their own uuids, and lie below these.
  static uint64_t uuid_of(const Process& process) { return uint64_t(process.shown_pid) << 32; }
  static uint64_t uuid_of(const Thread& thread) { return uuid_of(*thread.process) | uint32_t(thread.tid); }
  static uint64_t uuid_of(const Thread& thread, const Slice& slice) {
    return slice.track != 0 ? slice.track : uuid_of(thread);
  }

  template <class Fill>
  void add_packet(Fill fill) {
    out_.spill();
    Message message(out_, kTracePacket);
    fill(message);
    message.add_number(packet::kSequence, 1);
    message.add_number(packet::kFlags, kNeedsState | (is_first_ ? kClearsState : 0));
    is_first_ = false;
    if (interning_.news().empty()) return;
    message.add_string(packet::kInterned, interning_.news());
    interning_.news().clear();
  }

  template <class Fill>
  void add_track(uint64_t uuid, Fill fill) {
    add_packet([&](Message& message) {
      Message descriptor(message, packet::kTrack);
      descriptor.add_number(track::kUuid, uuid);
      fill(descriptor);
    });
  }

  template <class Fill>
  void add_event(EventType type, uint64_t uuid, uint64_t time, Fill fill) {
    add_packet([&](Message& message) {
      message.add_number(packet::kTimestamp, time);
      Message event(message, packet::kEvent);
      event.add_number(event::kType, int32_t(type));
      event.add_number(event::kTrack, uuid);
      fill(event);
    });
  }

  void add_begin(uint64_t uuid, const EventClass& type, uint64_t label, const Edge& edge) {
    add_event(EventType::kBegin, uuid, edge.time, [&](Message& message) {
      add_name(message, type, label);
      annotate(message, edge.event, "shmtrace_begin", edge.remark);
    });
  }

  void add_end(uint64_t uuid, const EventClass& beginning, const Edge& edge) {
    add_event(EventType::kEnd, uuid, edge.time, [&](Message& message) {
      annotate(message, edge.event, "shmtrace_end", edge.remark, &beginning);
    });
  }

  // Labels are not interned, since each slice may have another.
  void add_name(Message& message, const EventClass& type, uint64_t label) {
    label == SliceLabels::kNone ? message.add_number(event::kNameId, interning_.event_name(type))
                                : message.add_string(event::kName, printable(labels_.name(label)));
  }

  void describe(const Process& process, const std::string& name) {
    add_track(uuid_of(process), [&](Message& descriptor) {
      Message task(descriptor, track::kProcess);
      task.add_number(task::kPid, process.shown_pid);
      if (!name.empty()) task.add_string(task::kProcessName, printable(name));
    });
  }

  static Message start_annotation(Message& event, uint64_t name_id) {
    Message message(event, event::kAnnotation);
    message.add_number(annotation::kNameId, name_id);
    return message;
  }
  Message start_annotation(Message& event, std::string_view name) {
    return start_annotation(event, interning_.annotation_name(name));
  }

  void add_text(Message&& message, std::string_view text) {
    text_.clear();
    base::append_escaped(text_, text, base::Style::kMessage);
    message.add_string(annotation::kString, text_);
  }

  void add_value(Message&& message, const trace::FieldClass& field, const shm::FieldValue& value) {
    const FieldType type = field.type;
    // Perfetto's SQL has only signed integers.
    const bool is_too_large =
        (type == FieldType::kU64 || type == FieldType::kPointer) && value.bits > INT64_MAX;
    if (type == FieldType::kString && value.data != nullptr) {
      add_text(std::move(message), {value.data, value.size});
    } else if (!shm::is_scalar(type) || is_styled(field) || is_too_large) {
      text_.clear();
      append_field_text(text_, field, value);
      message.add_string(annotation::kString, text_);
    } else if (shm::is_float(type)) {
      message.add_double(annotation::kDouble, double_of(type, value.bits));
    } else if (shm::is_signed(type)) {
      message.add_number(annotation::kSigned, int64_t(value.bits));
    } else if (type == FieldType::kBool) {
      message.add_number(annotation::kBool, value.bits != 0);
    } else if (type == FieldType::kPointer) {
      message.add_number(annotation::kPointer, value.bits);
    } else {
      message.add_number(annotation::kUnsigned, value.bits);
    }
  }

  void annotate(Message& message, const Event* event, std::string_view remark_key, std::string_view remark,
                const EventClass* beginning = nullptr) {
    if (!remark.empty()) add_text(start_annotation(message, remark_key), remark);
    if (event == nullptr) return;
    for (size_t i = first_new_field(*event->type, beginning); i < event->values.size(); ++i) {
      const trace::FieldClass& field = event->type->fields[i];
      const std::string& key = key_of(field, beginning, key_);
      const shm::FieldValue& value = event->values[i];
      const uint64_t key_id =
          &key == &field.name ? interning_.annotation_name(field) : interning_.annotation_name(key);
      if (event->stack != nullptr && i + 1 == event->values.size()) {
        start_annotation(message, key_id)
            .add_number(annotation::kStringId, interning_.stack_as_text(*event->stack));
      } else {
        add_value(start_annotation(message, key_id), field, value);
      }
      if (value.cut_from != 0)
        start_annotation(message, key + "_cut_from").add_number(annotation::kUnsigned, value.cut_from);
    }
    if (!has_extras(*event->type)) return;
    for_each_extra(*event, [&](const std::string& key, std::string_view text) {
      add_text(start_annotation(message, key), text);
    });
  }

  RecordBuffer out_;
  SliceLabels labels_;
  bool is_first_ = true;
  Interning interning_;
  std::string text_;
  std::string key_;
  uint64_t sampled_ns_ = 0;
};

}  // namespace
}  // namespace shmtrace::ctl::perfetto

namespace shmtrace::ctl {

Format perfetto_format() {
  const auto make = [](const ExportRequest& request) {
    return std::make_unique<perfetto::Perfetto>(request.output.as_binary_file("a Perfetto trace"),
                                                request.labels);
  };
  return {.name = "perfetto",
          .purpose = "a timeline",
          .kind = Format::Kind::kTimeline,
          .endings = {".pftrace"},
          .rare_endings = {".perfetto-trace", ".perfetto"},
          .advice = "open it at https://ui.perfetto.dev",
          .make = make};
}

}  // namespace shmtrace::ctl
