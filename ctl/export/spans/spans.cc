// A table with a row for each span or call, as JSON Lines or as CSV. Rows come in the order of their ends.

#include "ctl/export/csv_cells.h"
#include "ctl/export/event_json.h"
#include "ctl/export/record_buffer.h"
#include "ctl/export/span_exporter.h"
#include "ctl/output/compressor.h"

namespace shmtrace::ctl {
namespace {

/// Writes cells at a pointer. The caller has made room for them.
class Cells {
 public:
  /// Enough for all the numbers of a row, with their keys.
  static constexpr size_t kFixedRoom = 512;

  Cells(char* out, bool is_csv) : is_csv_(is_csv), end_(out) {}
  char* end() const { return end_; }

  [[gnu::always_inline]] Cells& text(std::string_view text) { return end_at(put_text(end_, text)); }
  /// Whichever of the two suits the format.
  [[gnu::always_inline]] Cells& text(std::string_view in_json, std::string_view in_csv) {
    return is_csv_ ? text(in_csv) : text(in_json);
  }
  [[gnu::always_inline]] Cells& number(std::string_view json_key, auto value) {
    return end_at(base::put_number(text(json_key, ",").end_, value));
  }
  [[gnu::always_inline]] Cells& time(std::string_view json_key, base::NanosecondText& times, auto ns) {
    return end_at(times.put(text(json_key, ",").end_, ns));
  }
  [[gnu::always_inline]] Cells& id(uint64_t value) {
    char* const digits = end_;
#pragma GCC unroll 16
    for (int i = 0; i < 16; ++i) digits[i] = "0123456789abcdef"[value >> (60 - 4 * i) & 15];
    return end_at(digits + 16);
  }
  Cells& quoted(std::string_view cell) { return end_at(put_cell(end_, cell)); }

 private:
  Cells& end_at(char* end) {
    end_ = end;
    return *this;
  }

  bool is_csv_;
  char* end_;
};

const char* kind_of_span(const trace::EventClass& type) {
  return trace::is_call(type.kind) ? "function" : trace::is_async(type) ? "async" : "span";
}

class SpanTable final : public SpanExporter {
 public:
  explicit SpanTable(const ExportRequest& request)
      : SpanExporter(request),
        out_(request.output.as_file()),
        is_csv_(without_compression(request.output.path()).ends_with(".csv")) {
    if (is_csv_) {
      out_.append(
          "span_id,parent_id,host,process,pid,tid,name,kind,time,wall_ns,duration_ns,self_ns,on_cpu_ns,"
          "preempted_ns,asleep_ns,remark,fields\n");
    }
  }

  void finish() override {
    out_.flush();
    SpanExporter::finish();
  }

 private:
  std::string encode_name(const EventClass& type) override {
    std::string text;
    if (is_csv_) {
      append_traced_cell(text, type.name, scratch_);
      return (text += ',') += kind_of_span(type);
    }
    base::append_json_string(text += R"(,"name":)", type.name);
    return text.append(R"(,"kind":")").append(kind_of_span(type)) += '"';
  }

  // A span's `fields` holds a JSON object that is not yet closed.
  void open(Thread& thread, uint32_t number, const Event& event) override {
    base::JsonLine fields(span(number).fields);
    if (!trace::is_call(event.type->kind)) add_fields(fields, event, JsonReader::kExact);
    if (trace::is_async(*event.type)) async_origins_[number] = origin_cells(thread);
  }

  void close(Thread& thread, uint32_t number, const Ending& ending) override {
    if (!ending.is_wanted) return;
    Span& ended = span(number);
    const trace::CallTree::Slice& slice = ending.slice;
    const bool has_parent = !slice.is_async && slice.depth != 0 && !ending.has_left_stack();
    close_fields(ended, ending.fields);
    const std::string& origin = slice.is_async ? async_origins_[number] : origin_cells(thread);
    Cells cells(
        out_.room(Cells::kFixedRoom + origin.size() + ended.name->text.size() + room_for_cell(ended.fields)),
        is_csv_);
    cells.text(R"({"span_id":")", "").id(ended.id).text(R"(","parent_id":)", ",");
    has_parent ? cells.text("\"", "").id(span(thread.slices[slice.depth - 1].memo).id).text("\"", "")
               : cells.text("null", "");
    cells.text(origin).text(ended.name->text).time(R"(,"time":)", times_, slice.begin);
    cells.time(R"(,"wall_ns":)", wall_times_, int64_t(wall_ns(slice.begin)));
    cells.number(R"(,"duration_ns":)", ending.duration()).number(R"(,"self_ns":)", slice.self_ns);
    if (ending.off) {
      cells.number(R"(,"on_cpu_ns":)", ending.on_cpu_ns())
          .number(R"(,"preempted_ns":)", ending.off->preempted_ns);
      cells.number(R"(,"asleep_ns":)", ending.off->asleep_ns);
    } else {
      cells.text("", ",,,");
    }
    ending.remark.empty() ? cells.text(R"(,"remark":null,"fields":)", ",")
                          : cells.text(R"(,"remark":")", ",").text(ending.remark).text(R"(","fields":)", "");
    is_csv_ ? cells.quoted(ended.fields) : cells.text(ended.fields);
    out_.end_at(cells.text("}\n", "\n").end());
    out_.spill();
  }

  void close_fields(Span& ended, const Event* end) {
    if (end != nullptr && !end->values.empty()) {
      scratch_.clear();
      base::JsonLine more(scratch_);
      add_fields(more, *end, JsonReader::kExact, ended.type);
      if (ended.fields.size() > 1 && scratch_.size() > 1) ended.fields += ',';
      ended.fields.append(scratch_, 1);
    }
    ended.fields += '}';
  }

  /// The cells from `host` to `tid`.
  const std::string& origin_cells(Thread& thread) {
    std::string& text = thread.text_memo;
    if (!text.empty()) return text;
    const Process& process = *thread.process;
    if (is_csv_) {
      append_traced_cell(text, process.host, scratch_);
      append_traced_cell(text, process.name, scratch_);
    } else {
      base::append_json_string(text += R"(,"host":)", process.host);
      base::append_json_string(text += R"(,"process":)", process.name);
    }
    base::append_number(text += is_csv_ ? "," : R"(,"pid":)", process.pid);
    base::append_number(text += is_csv_ ? "," : R"(,"tid":)", thread.tid);
    return text;
  }

  RecordBuffer out_;
  base::NanosecondText times_;
  base::NanosecondText wall_times_;
  bool is_csv_;
  std::string scratch_;
  std::unordered_map<uint32_t, std::string> async_origins_;  ///< Of the threads that began them, by number.
};

}  // namespace

Format spans_format() {
  return {.name = "spans",
          .purpose = "a row for each span or call, in JSON Lines or .csv",
          .kind = Format::Kind::kSpans,
          .endings = {".jsonl"},
          .make = [](const ExportRequest& request) { return std::make_unique<SpanTable>(request); }};
}

}  // namespace shmtrace::ctl
