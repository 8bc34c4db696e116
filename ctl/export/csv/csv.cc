// One row to a line, quoted as RFC 4180 has it.

#include <algorithm>

#include "base/wall_time.h"
#include "ctl/export/csv_cells.h"
#include "ctl/export/event_json.h"
#include "ctl/export/format.h"

namespace shmtrace::ctl {
namespace {

class Csv final : public Exporter {
 public:
  explicit Csv(OutputFile& file) : file_(file), out_(file.text()) {
    out_ += "wall_time,wall_ns,time,host,process,pid,tid,kind,name,duration_ns,fields\n";
  }

  void record(Thread& thread, const Event& event, const trace::TraceInfo& trace,
              std::optional<uint64_t> duration) override {
    start_row(thread, trace, event.time, shm::name_of(event.type->kind), event.type->name, duration);
    base::JsonLine fields(scratch_);
    add_fields(fields, event, JsonReader::kExact);
    if (trace::is_async(*event.type)) fields.add("shmtrace_async", true);
    if (event.type->role == trace::Role::kFlow) fields.add("shmtrace_flow", true);
    end_row(fields);
  }

  void gap(Thread& thread, const trace::Gap& gap, const trace::TraceInfo& trace) override {
    start_row(thread, trace, gap.begin, "lost", trace::kGapName, gap.end - std::min(gap.begin, gap.end));
    end_row(base::JsonLine(scratch_).add("count", gap.count).add("cause", gap.cause));
  }

 private:
  void start_row(const Thread& thread, const trace::TraceInfo& trace, uint64_t time, const char* kind,
                 std::string_view name, std::optional<uint64_t> duration) {
    const auto wall = int64_t(time + uint64_t(trace.clock_offset_ns));
    dates_.append(out_, uint64_t(wall));
    base::append_number(out_ += ',', wall);
    base::append_number(out_ += ',', time);
    append_traced_cell(out_, trace.host, scratch_);
    append_traced_cell(out_, thread.process->name, scratch_);
    base::append_number(out_ += ',', thread.process->pid);
    base::append_number(out_ += ',', thread.tid);
    (out_ += ',') += kind;
    append_traced_cell(out_, name, scratch_);
    out_ += ',';
    if (duration) base::append_number(out_, *duration);
    scratch_.clear();
  }

  void end_row(base::JsonLine& fields) {
    fields.close();
    append_cell(out_, scratch_);
    out_ += '\n';
    file_.spill();
  }

  OutputFile& file_;
  std::string& out_;
  std::string scratch_;
  base::WallTime dates_{0};
};

}  // namespace

Format csv_format() {
  const auto make = [](const ExportRequest& request) {
    return std::make_unique<Csv>(request.output.as_file());
  };
  return {.name = "csv", .purpose = "a table for SQL", .endings = {".csv"}, .make = make};
}

}  // namespace shmtrace::ctl
