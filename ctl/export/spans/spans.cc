// A table with a row for each span or call, as JSON Lines or as CSV. Rows come in the order of their ends.

#include <array>

#include "ctl/export/csv_cells.h"
#include "ctl/export/event_json.h"
#include "ctl/export/span_exporter.h"
#include "ctl/output/compressor.h"

namespace shmtrace::ctl {
namespace {

void append_id(std::string& out, uint64_t id) {
  std::array<char, 16> digits{};
  for (size_t i = digits.size(); i-- > 0; id >>= 4) digits[i] = "0123456789abcdef"[id & 15];
  out.append(digits.data(), digits.size());
}

const char* kind_of_span(const trace::EventClass& type) {
  return trace::is_call(type.kind) ? "function" : trace::is_async(type) ? "async" : "span";
}

class SpanTable final : public SpanExporter {
 public:
  explicit SpanTable(const ExportRequest& request)
      : SpanExporter(request),
        file_(request.output.as_file()),
        out_(file_.text()),
        is_csv_(without_compression(request.output.path()).ends_with(".csv")) {
    if (is_csv_) {
      out_ +=
          "span_id,parent_id,host,process,pid,tid,name,kind,time,wall_ns,duration_ns,self_ns,on_cpu_ns,"
          "preempted_ns,asleep_ns,remark,fields\n";
    }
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
    add_ids(ended.id, has_parent ? span(thread.slices[slice.depth - 1].memo).id : 0);
    out_ += slice.is_async ? async_origins_[number] : origin_cells(thread);
    out_ += ended.name->text;
    add_number(R"(,"time":)", slice.begin);
    add_number(R"(,"wall_ns":)", int64_t(wall_ns(slice.begin)));
    add_number(R"(,"duration_ns":)", ending.duration());
    add_number(R"(,"self_ns":)", slice.self_ns);
    if (ending.off) {
      add_number(R"(,"on_cpu_ns":)", ending.on_cpu_ns());
      add_number(R"(,"preempted_ns":)", ending.off->preempted_ns);
      add_number(R"(,"asleep_ns":)", ending.off->asleep_ns);
    } else if (is_csv_) {
      out_ += ",,,";
    }
    close_fields(ended, ending.fields);
    if (is_csv_) {
      append_cell((out_ += ',') += ending.remark, ended.fields);
      out_ += '\n';
    } else {
      ending.remark.empty() ? out_.append(R"(,"remark":null,"fields":)")
                            : out_.append(R"(,"remark":")").append(ending.remark).append(R"(","fields":)");
      out_.append(ended.fields).append("}\n");
    }
    file_.spill();
  }

  void add_ids(uint64_t id, uint64_t parent) {
    append_id(is_csv_ ? out_ : out_ += R"({"span_id":")", id);
    if (is_csv_) {
      out_ += ',';
      if (parent != 0) append_id(out_, parent);
    } else if (parent != 0) {
      append_id(out_ += R"(","parent_id":")", parent);
      out_ += '"';
    } else {
      out_ += R"(","parent_id":null)";
    }
  }

  void add_number(std::string_view json_key, auto number) {
    base::append_number(is_csv_ ? out_ += ',' : out_ += json_key, number);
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

  OutputFile& file_;
  std::string& out_;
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
