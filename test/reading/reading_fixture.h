// Traces with exact times, and a terminal to show them on.
#pragma once

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <concepts>
#include <cstdlib>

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

/// A pseudo-terminal, which is the controlling one of the process that gets its options().
class Terminal {
 public:
  explicit Terminal(uint16_t columns = 100, uint16_t rows = 24)
      : master_(posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)) {
    if (master_ < 0 || unlockpt(master_) != 0) throw std::runtime_error("cannot open a pseudo-terminal");
    path_ = ptsname(master_);
    slave_ = open(path_.c_str(), O_RDWR | O_NOCTTY | O_CLOEXEC);
    resize(columns, rows);
  }
  ~Terminal() {
    close(slave_);
    close(master_);
  }
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;

  /// With all three streams on the terminal, but for standard output if that has a file.
  ProcessOptions options(const Args& env = {}, const std::string& stdout_file = "") const {
    return {.env = concat({"TERM=xterm", "NO_COLOR"}, env),
            .stdin_file = path_,
            .stdout_file = stdout_file.empty() ? path_ : stdout_file,
            .stderr_file = path_,
            .before_exec = [] {
              setsid();
              ioctl(STDIN_FILENO, TIOCSCTTY, 0);
            }};
  }
  void resize(uint16_t columns, uint16_t rows) const {
    const winsize size{rows, columns, 0, 0};
    ioctl(master_, TIOCSWINSZ, &size);
  }
  void type(std::string_view keys) const {
    ASSERT_EQ(write(master_, keys.data(), keys.size()), ssize_t(keys.size()));
  }
  bool echoes_lines() const {
    termios settings{};
    return tcgetattr(master_, &settings) == 0 && (settings.c_lflag & (ECHO | ICANON)) == (ECHO | ICANON);
  }
  /// Waits for `text`, and returns what was shown since the last call, up to its end.
  std::string until(const std::string& text) {
    wait_until(
        [&] {
          std::array<char, 4096> bytes{};
          for (ssize_t size = 0; (size = read(master_, bytes.data(), bytes.size())) > 0;)
            unread_.append(bytes.data(), size);
          return unread_.find(text) != std::string::npos;
        },
        "'" + text + "' on the terminal");
    std::string shown = unread_.substr(0, unread_.find(text) + text.size());
    unread_.erase(0, shown.size());
    return shown;
  }
  /// All that ended processes have shown.
  std::string rest() {
    EXPECT_EQ(write(slave_, "<end>", 5), 5);
    const std::string shown = until("<end>");
    return shown.substr(0, shown.size() - 5);
  }

 private:
  int master_;
  int slave_ = -1;
  std::string path_;
  std::string unread_;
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
