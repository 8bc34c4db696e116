// One row to a line, quoted as RFC 4180 has it.

#include <algorithm>

#include "base/wall_time.h"
#include "ctl/export/csv_cells.h"
#include "ctl/export/event_json.h"
#include "ctl/export/format.h"
#include "ctl/export/recent_values.h"
#include "ctl/export/record_buffer.h"
#include "shm/bytes.h"

namespace shmtrace::ctl {
namespace {

class Csv final : public Exporter {
 public:
  explicit Csv(OutputFile& file) : out_(file) {
    out_.append("wall_time,wall_ns,time,host,process,pid,tid,kind,name,duration_ns,fields\n");
  }

  void note(Thread& thread, const Event& event) override { clear_outdated_memos(thread, event); }

  void record(Thread& thread, const Event& event, const trace::TraceInfo& trace,
              const trace::CallTree::Slice* ended) override {
    const EventClass& type = *event.type;
    const std::string& name =
        names_.get(&type, [&] { return name_cells(shm::name_of(type.kind), type.name); });
    base::JsonLine fields = start_row(thread, trace, event.time, name);
    if (ended != nullptr) add_duration(ended->end - ended->begin);
    add_fields(fields, event, JsonReader::kExact);
    if (trace::is_async(type)) fields.add("shmtrace_async", true);
    if (type.role == trace::Role::kFlow) fields.add("shmtrace_flow", true);
    end_row(fields);
  }

  void gap(Thread& thread, const trace::Gap& gap, const trace::TraceInfo& trace) override {
    base::JsonLine fields = start_row(thread, trace, gap.begin, name_cells("lost", trace::kGapName));
    add_duration(gap.end - std::min(gap.begin, gap.end));
    end_row(fields.add("count", gap.count).add("cause", gap.cause));
  }

  void finish() override { out_.flush(); }

 private:
  std::string name_cells(const char* kind, std::string_view name) {
    std::string text = std::string(",") + kind;
    append_traced_cell(text, name, scratch_);
    return text += ',';
  }

  // The cells that a thread's rows share.
  const std::string& thread_cells(Thread& thread, const trace::TraceInfo& trace) {
    std::string& text = thread.text_memo;
    if (!text.empty()) return text;
    append_traced_cell(text, trace.host, scratch_);
    append_traced_cell(text, thread.process->name, scratch_);
    base::append_number(text += ',', thread.process->pid);
    base::append_number(text += ',', thread.tid);
    return text;
  }

  // Writes the cells before the duration. Returns the object for the last cell.
  base::JsonLine start_row(Thread& thread, const trace::TraceInfo& trace, uint64_t time,
                           std::string_view name) {
    const auto wall = int64_t(time + uint64_t(trace.clock_offset_ns));
    const std::string& whose = thread_cells(thread, trace);
    char* out = out_.room(3 * base::kNumberRoom + whose.size() + name.size() + 2);
    out = shm::put(dates_.put(out, uint64_t(wall)), ',');
    out = wall_times_.put(out, wall);
    out = times_.put(shm::put(out, ','), time);
    out_.end_at(put_text(put_text(out, whose), name));
    scratch_.clear();
    return base::JsonLine(scratch_);
  }

  void add_duration(uint64_t ns) { out_.end_at(base::put_number(out_.room(base::kNumberRoom), ns)); }

  void end_row(base::JsonLine& fields) {
    fields.close();
    out_.end_at(shm::put(put_cell(out_.room(room_for_cell(scratch_) + 1), scratch_), '\n'));
    out_.spill();
  }

  RecordBuffer out_;
  std::string scratch_;
  base::WallTime dates_{0};
  base::NanosecondText wall_times_;
  base::NanosecondText times_;
  RecentValues<std::string> names_;
};

}  // namespace

Format csv_format() {
  const auto make = [](const ExportRequest& request) {
    return std::make_unique<Csv>(request.output.as_file());
  };
  return {.name = "csv", .purpose = "a table for SQL", .endings = {".csv"}, .make = make};
}

}  // namespace shmtrace::ctl
