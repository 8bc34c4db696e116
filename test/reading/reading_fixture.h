// Traces with exact times, and what print and report make of them.
#pragma once

#include <concepts>

#include "collector/trace/trace_writer.h"
#include "test/support/support.h"

namespace shmtrace::test {

using collector::Origin;
using shm::FieldType;
using shm::MarkerKind;

inline constexpr uint64_t kMs = 1'000'000;
inline constexpr uint64_t kStart = 100'000 * kMs;
inline constexpr Origin kMain{10, 10, 1};

/// Writes a trace event by event. Times are in milliseconds from kStart.
class Script {
 public:
  struct Field {
    Field(const char* name, int64_t number) : type{name, FieldType::kI64}, value{.bits = uint64_t(number)} {}
    Field(const char* name, std::string_view text)
        : type{name, FieldType::kString}, value{.data = text.data(), .size = uint32_t(text.size())} {}
    Field(const char* name, FieldType form, uint64_t bits) : type{name, form}, value{.bits = bits} {}
    collector::FieldClass type;
    shm::FieldValue value;
  };
  using Fields = std::vector<Field>;

  explicit Script(collector::TraceOptions options) : writer(std::move(options)) {}
  explicit Script(const std::same_as<std::string> auto& directory) : writer({.directory = directory}) {}
  ~Script() { writer.commit(""); }

  Script& as(Origin origin) {
    origin_ = origin;
    return *this;
  }
  Script& add(uint64_t ms, MarkerKind kind, const std::string& name, const Fields& fields = {}) {
    collector::EventClass type;
    type.name = name;
    type.kind = kind;
    std::vector<shm::FieldValue> values;
    for (const Field& field : fields) {
      type.fields.push_back(field.type);
      values.push_back(field.value);
    }
    writer.begin_run(origin_, 0, 0);
    writer.add(writer.declare(type), kStart + ms * kMs, values);
    writer.end_run();
    return *this;
  }
  Script& event(uint64_t ms, const std::string& name, const Fields& fields = {}) {
    return add(ms, MarkerKind::kEvent, name, fields);
  }
  Script& begin(uint64_t ms, const std::string& name, const Fields& fields = {}) {
    return add(ms, MarkerKind::kBegin, name, fields);
  }
  Script& end(uint64_t ms, const std::string& name, const Fields& fields = {}) {
    return add(ms, MarkerKind::kEnd, name, fields);
  }
  Script& call(uint64_t ms, MarkerKind kind, const std::string& function) {
    return add(ms, kind, "function:call",
               {{"function", FieldType::kU32, writer.declare(collector::FunctionInfo{function, "/app", 1})}});
  }
  Script& gap(uint64_t from_ms, uint64_t to_ms) {
    writer.add_gap({origin_, kStart + from_ms * kMs, kStart + to_ms * kMs, 3, "ring_full"});
    return *this;
  }
  /// Commits, and begins a new chunk if the trace rotates.
  Script& commit() {
    writer.commit("");
    writer.rotate_if_due();
    return *this;
  }

  collector::TraceWriter writer;

 private:
  Origin origin_ = kMain;
};

class ReadingTest : public TracingTest {
 protected:
  std::string dir() const { return scratch("trace"); }

  /// A row of `print --json`, like "5{db:query" for a beginning at 5 ms, "9}db:query" or "7 net:rx".
  static std::string brief(const Value& row) {
    const std::string& kind = row["kind"].string();
    const char* sign = kind == "begin" || kind == "entry" ? "{" : kind == "end" || kind == "exit" ? "}" : " ";
    return std::to_string((row["time"].unsigned_integer() - kStart) / kMs) + sign + row["name"].string();
  }
  Args printed(const Args& options) const {
    Args rows;
    for (const Value& row : shmtrace_json(concat({"print", dir()}, options))) rows.push_back(brief(row));
    return rows;
  }
  /// Rows like "db:query 2 30 10": calls, and total and self time in milliseconds.
  Args reported(const Args& options) const {
    Args rows;
    for (const Value& row : shmtrace_json(concat({"report", "--sort", "name", dir()}, options))) {
      rows.push_back(row["name"].string() + " " + row["calls"].text() + " " +
                     std::to_string(row["total_ns"].integer() / kMs) + " " +
                     std::to_string(row["self_ns"].integer() / kMs));
    }
    return rows;
  }
};

}  // namespace shmtrace::test
