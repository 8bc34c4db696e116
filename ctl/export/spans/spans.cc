// A table with a row for each span or call, as JSON Lines or as CSV. Rows come in the order of their ends.

#include <array>
#include <charconv>
#include <cstring>
#include <utility>

#include "ctl/export/csv_cells.h"
#include "ctl/export/event_json.h"
#include "ctl/export/span_exporter.h"
#include "ctl/output/compressor.h"

namespace shmtrace::ctl {
namespace {

/// Gathers a few cells on the stack, which is quicker than appending each piece to a string.
class ShortCells {
 public:
  explicit ShortCells(bool is_csv) : is_csv_(is_csv) {}

  /// Whichever of the two suits the format.
  [[gnu::always_inline]] ShortCells& text(std::string_view in_json, std::string_view in_csv) {
    end_ = static_cast<char*>(is_csv_ ? mempcpy(end_, in_csv.data(), in_csv.size())
                                      : mempcpy(end_, in_json.data(), in_json.size()));
    return *this;
  }
  [[gnu::always_inline]] ShortCells& number(std::string_view json_key, auto value) {
    constexpr size_t kMostDigits = 20;
    text(json_key, ",");
    end_ = std::to_chars(end_, end_ + kMostDigits, value).ptr;
    return *this;
  }
  ShortCells& id(uint64_t value) {
    char* const digits = std::exchange(end_, end_ + 16);
    for (int i = 15; i >= 0; --i, value >>= 4) digits[i] = "0123456789abcdef"[value & 15];
    return *this;
  }
  void move_to(std::string& out) {
    out.append(bytes_.data(), size_t(std::exchange(end_, bytes_.data()) - bytes_.data()));
  }

 private:
  bool is_csv_;
  std::array<char, 320> bytes_;  // Room for all the numbers of a row, with their keys.
  char* end_ = bytes_.data();
};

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
    ShortCells cells(is_csv_);
    cells.text(R"({"span_id":")", "").id(ended.id).text(R"(","parent_id":)", ",");
    has_parent ? cells.text("\"", "").id(span(thread.slices[slice.depth - 1].memo).id).text("\"", "")
               : cells.text("null", "");
    cells.move_to(out_);
    out_.append(slice.is_async ? async_origins_[number] : origin_cells(thread)).append(ended.name->text);
    cells.number(R"(,"time":)", slice.begin).number(R"(,"wall_ns":)", int64_t(wall_ns(slice.begin)));
    cells.number(R"(,"duration_ns":)", ending.duration()).number(R"(,"self_ns":)", slice.self_ns);
    if (ending.off) {
      cells.number(R"(,"on_cpu_ns":)", ending.on_cpu_ns())
          .number(R"(,"preempted_ns":)", ending.off->preempted_ns);
      cells.number(R"(,"asleep_ns":)", ending.off->asleep_ns);
    } else {
      cells.text("", ",,,");
    }
    ending.remark.empty()
        ? cells.text(R"(,"remark":null,"fields":)", ",")
        : cells.text(R"(,"remark":")", ",").text(ending.remark, ending.remark).text(R"(","fields":)", "");
    cells.move_to(out_);
    close_fields(ended, ending.fields);
    is_csv_ ? append_cell(out_, ended.fields) : void(out_.append(ended.fields) += '}');
    out_ += '\n';
    file_.spill();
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
