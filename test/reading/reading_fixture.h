// Traces with exact times, and what print and report make of them.
#pragma once

#include <concepts>

#include "test/support/support.h"
#include "test/trace/trace_maker.h"

namespace shmtrace::test {

inline constexpr uint64_t kMs = 1'000'000;
inline constexpr uint64_t kStart = 100'000 * kMs;
inline constexpr Origin kMain{10, 10, 1};

/// Times are in milliseconds from kStart.
struct MsTraceMaker : TraceMaker {
  explicit MsTraceMaker(const trace::TraceOptions& options) : TraceMaker(options, kStart, kMs, kMain) {}
  explicit MsTraceMaker(const std::same_as<std::string> auto& directory)
      : TraceMaker({.directory = directory}, kStart, kMs, kMain) {}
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
