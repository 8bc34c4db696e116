// Makes traces to order, and exports them.
#pragma once

#include <string>
#include <vector>

#include "collector/trace/trace_writer.h"
#include "test/support/support.h"

namespace shmtrace::test {

using collector::Origin;
using shm::FieldType;
using shm::MarkerKind;

/// Every kind of text that could act on a parser, a terminal, a browser or a spreadsheet.
inline const std::string kHostile = "=1+1,\"q\";'\n\r\t\x1b[31m\xff</script><b>]]>&\xef\xbf\xbf";

struct Field {
  std::string name;
  FieldType type;
  uint64_t bits = 0;
  std::string data{};
  collector::FieldStyle style{};
};
inline Field text_field(const std::string& name, const std::string& text) {
  return {name, FieldType::kString, 0, text};
}

/// Times are in microseconds. The trace is whole after done().
class TraceMaker {
 public:
  static constexpr int64_t kBootTime = 1'700'000'000'000'000'000;

  explicit TraceMaker(const std::string& directory, const std::string& host = "alpha")
      : directory_(directory),
        writer_({.directory = directory, .clock_offset_ns = kBootTime, .host = host}) {}

  collector::TraceWriter& writer() { return writer_; }

  /// Whose events follow.
  TraceMaker& as(Origin origin) {
    origin_ = origin;
    return *this;
  }

  TraceMaker& add(uint64_t time, const std::string& name, const std::vector<Field>& fields = {},
                  MarkerKind kind = MarkerKind::kEvent, const std::string& format = "", uint8_t level = 0) {
    collector::EventClass type;
    type.name = name;
    type.kind = kind;
    type.format = format;
    type.level = level;
    std::vector<shm::FieldValue> values;
    for (const Field& field : fields) {
      type.fields.push_back({field.name, field.type, field.style});
      values.push_back({.bits = field.bits, .data = field.data.data(), .size = uint32_t(field.data.size())});
    }
    writer_.begin_run(origin_, 0, 0);
    writer_.add(writer_.declare(type), 1000 * time, values);
    writer_.end_run();
    return *this;
  }

  TraceMaker& start(uint64_t time, const std::string& name) {
    return add(time, "shmtrace:process_start", {text_field("name", name)});
  }
  TraceMaker& name_thread(uint64_t time, const std::string& name) {
    return add(time, "shmtrace:thread_name", {text_field("name", name)});
  }
  TraceMaker& begin(uint64_t time, const std::string& name, const std::vector<Field>& fields = {}) {
    return add(time, name, fields, MarkerKind::kBegin);
  }
  TraceMaker& end(uint64_t time, const std::string& name) { return add(time, name, {}, MarkerKind::kEnd); }
  TraceMaker& enter(uint64_t time, const std::string& name) { return call(time, name, MarkerKind::kEntry); }
  TraceMaker& leave(uint64_t time, const std::string& name) { return call(time, name, MarkerKind::kExit); }
  TraceMaker& gap(uint64_t begin, uint64_t end, uint64_t count, const std::string& cause) {
    writer_.add_gap({origin_, 1000 * begin, 1000 * end, count, cause});
    return *this;
  }

  /// Innermost first.
  Field stack(const Args& frames) {
    std::vector<uint32_t> numbers;
    for (const std::string& frame : frames) numbers.push_back(function(frame));
    return {"stack", FieldType::kU32, writer_.declare_stack(numbers)};
  }
  TraceMaker& allocate(uint64_t time, const std::string& how, uint64_t ptr, uint64_t size,
                       const Args& frames) {
    return add(time, "malloc:" + how,
               {{"ptr", FieldType::kPointer, ptr}, {"size", FieldType::kU64, size}, stack(frames)});
  }

  const std::string& done() {
    writer_.commit("");
    return directory_;
  }

 private:
  // Every function is at one address, as those of different fixed executables may be.
  uint32_t function(const std::string& name) {
    return writer_.declare(collector::FunctionInfo{name, "/no/such/app", 0x401000});
  }
  TraceMaker& call(uint64_t time, const std::string& name, MarkerKind kind) {
    return add(time, "function:call", {{"function", FieldType::kU32, function(name)}}, kind);
  }

  std::string directory_;
  collector::TraceWriter writer_;
  Origin origin_{100, 100, 1};
};

class ExportTest : public TracingTest {
 protected:
  /// Returns the output's path.
  std::string export_to(const std::string& name, const std::string& format, const Args& arguments) const {
    shmtrace_ok(concat({"export", "--format", format, "-o", scratch(name)}, arguments));
    return scratch(name);
  }
  static std::string exported(const std::string& format, const Args& arguments) {
    return shmtrace_ok(concat({"export", "--format", format, "-o", "-"}, arguments)).out;
  }

  /// Has kHostile in every place that takes text.
  std::string hostile_trace() const {
    TraceMaker maker(scratch("hostile"), kHostile);
    maker.start(1, kHostile).name_thread(1, kHostile).enter(2, kHostile).begin(3, kHostile);
    maker.add(4, kHostile, {text_field("struct", kHostile), {"event", FieldType::kI32, 7}});
    return maker.end(8, kHostile).leave(9, kHostile).done();
  }

  /// Has a log level, an enumeration and a hexadecimal field, as an LTTng-UST tracepoint may.
  std::string styled_trace() const {
    constexpr uint8_t kWarning = 5;
    const Field mode{"mode", FieldType::kI32, 2, "", {.labels = {{2, 3, "busy"}}}};
    const Field mask{"level", FieldType::kU16, 255, "", {.bits = shm::kHexStyle}};
    return TraceMaker(scratch("styled"))
        .start(1, "app")
        .add(2, "a:b", {mode, mask}, MarkerKind::kEvent, "", kWarning)
        .done();
  }

  /// A runtime that is built with AddressSanitizer cannot be preloaded.
  static bool can_preload() {
    return !contains(run_ok({"ldd", installed("lib/libshmtrace.so.1")}).out, "libasan");
  }

  std::string record_workshop(const Args& options = {}) {
    const Recording recording = record(options, "workshop");
    EXPECT_EQ(recording.status, 0) << recording;
    return recording.directory;
  }
};

}  // namespace shmtrace::test
