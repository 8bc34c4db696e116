// Writes a trace event by event, with exact times.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "trace/ctf/trace_writer.h"

namespace shmtrace::test {

using shm::FieldType;
using shm::MarkerKind;
using trace::Origin;

struct Field {
  Field(std::string name, int64_t number) : Field(std::move(name), FieldType::kI64, uint64_t(number)) {}
  Field(std::string name, std::string_view text) : Field(std::move(name), FieldType::kString, 0, text) {}
  Field(std::string name, FieldType form, uint64_t bits = 0, std::string_view data = {},
        trace::FieldStyle style = {})
      : type{std::move(name), form, std::move(style)}, bits(bits), data(data) {}

  trace::FieldClass type;
  uint64_t bits;
  std::string data;
};
using Fields = std::vector<Field>;

/// The trace is whole after done(), or once this is gone.
class TraceMaker {
 public:
  /// A time of N stands for `start_ns + N * unit_ns`.
  TraceMaker(const trace::TraceOptions& options, uint64_t start_ns, uint64_t unit_ns, Origin origin)
      : directory_(options.directory),
        writer_(options),
        start_ns_(start_ns),
        unit_ns_(unit_ns),
        origin_(origin) {}
  ~TraceMaker() { writer_.commit(""); }

  trace::TraceWriter& writer() { return writer_; }

  /// Whose events follow.
  TraceMaker& as(Origin origin) {
    origin_ = origin;
    return *this;
  }

  TraceMaker& add(uint64_t time, const std::string& name, const Fields& fields = {},
                  MarkerKind kind = MarkerKind::kEvent, const std::string& format = "", uint8_t level = 0) {
    trace::EventClass type;
    type.name = name;
    type.kind = kind;
    type.format = format;
    type.level = level;
    std::vector<shm::FieldValue> values;
    for (const Field& field : fields) {
      type.fields.push_back(field.type);
      values.push_back({.bits = field.bits, .data = field.data.data(), .size = uint32_t(field.data.size())});
    }
    writer_.begin_run(origin_, 0, 0);
    writer_.add(writer_.declare(type), ns(time), values);
    writer_.end_run();
    return *this;
  }

  TraceMaker& start(uint64_t time, const std::string& name) {
    return add(time, "shmtrace:process_start", {{"name", name}});
  }
  TraceMaker& name_thread(uint64_t time, const std::string& name) {
    return add(time, "shmtrace:thread_name", {{"name", name}});
  }
  TraceMaker& begin(uint64_t time, const std::string& name, const Fields& fields = {}) {
    return add(time, name, fields, MarkerKind::kBegin);
  }
  TraceMaker& end(uint64_t time, const std::string& name, const Fields& fields = {}) {
    return add(time, name, fields, MarkerKind::kEnd);
  }
  TraceMaker& counter(uint64_t time, const std::string& name, const Fields& value) {
    return add(time, name, value, MarkerKind::kCounter);
  }
  TraceMaker& enter(uint64_t time, const std::string& name) { return call(time, name, MarkerKind::kEntry); }
  TraceMaker& leave(uint64_t time, const std::string& name) { return call(time, name, MarkerKind::kExit); }
  TraceMaker& gap(uint64_t begin, uint64_t end, uint64_t count = 3, const std::string& cause = "ring_full") {
    writer_.add_gap({origin_, ns(begin), ns(end), count, cause});
    return *this;
  }

  /// Innermost first.
  Field stack(const std::vector<std::string>& frames) {
    std::vector<uint32_t> numbers;
    numbers.reserve(frames.size());
    for (const std::string& frame : frames) numbers.push_back(function(frame));
    return {"stack", FieldType::kU32, writer_.declare_stack(numbers)};
  }
  TraceMaker& allocate(uint64_t time, const std::string& how, uint64_t ptr, uint64_t size,
                       const std::vector<std::string>& frames) {
    return add(time, "malloc:" + how,
               {{"ptr", FieldType::kPointer, ptr}, {"size", FieldType::kU64, size}, stack(frames)});
  }

  /// Commits, and begins a new chunk if the trace rotates.
  TraceMaker& commit() {
    writer_.commit("");
    writer_.rotate_if_due();
    return *this;
  }
  const std::string& done() { return commit().directory_; }

 private:
  uint64_t ns(uint64_t time) const { return start_ns_ + time * unit_ns_; }
  // Every function is at one address, as those of different fixed executables may be.
  uint32_t function(const std::string& name) {
    return writer_.declare(trace::FunctionInfo{name, "/no/such/app", 0x401000});
  }
  TraceMaker& call(uint64_t time, const std::string& name, MarkerKind kind) {
    return add(time, "function:call", {{"function", FieldType::kU32, function(name)}}, kind);
  }

  std::string directory_;
  trace::TraceWriter writer_;
  uint64_t start_ns_;
  uint64_t unit_ns_;
  Origin origin_;
};

}  // namespace shmtrace::test
