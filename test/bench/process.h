#pragma once

#include <sys/types.h>

#include <cstdio>
#include <ctime>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace shmtrace::test {

using Words = std::vector<std::string>;

inline Words operator+(Words left, const Words& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

/// The tools' summaries would break up the table.
inline Words quietly(const Words& words) { return Words{"sh", "-c", R"("$@" 2>/dev/null)", "sh"} + words; }

struct Command {
  Words words;
  Words environment = {};          ///< NAME=VALUE, added to ours.
  std::optional<uid_t> user = {};  ///< Also the group. Only root may set it.
};

/// A child whose standard input and output are ours to write and read. It is stopped on destruction.
class Child {
 public:
  explicit Child(const Command& command);
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  pid_t pid() const { return pid_; }
  /// Sends a line and returns the line that answers it.
  std::string ask(const std::string& line);
  /// Ends its input, waits for it and returns the rest of its output. Throws unless it exits with 0.
  std::string finish();
  /// After finish(): the largest resident size that it or a descendant had.
  double peak_mib() const { return peak_mib_; }
  /// Signals it and waits for its end.
  void stop(int signal);

 private:
  std::string name_;
  pid_t pid_ = 0;
  double peak_mib_ = 0;
  FILE* input_ = nullptr;
  FILE* output_ = nullptr;
};

inline std::string run(const Command& command) { return Child(command).finish(); }

double now_ms(clockid_t clock = CLOCK_MONOTONIC);
double elapsed_ms(const Command& command);

/// A new private directory, removed with its contents on destruction.
class Scratch {
 public:
  explicit Scratch(const std::string& parent);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

/// The size of all files below it.
double bytes_in(const std::string& directory);

/// $TMPDIR or /var/tmp. Throws if that is in memory.
std::string disk_directory();

/// Polls until `ready`. Throws, naming `what`, after ten seconds.
void wait_for(const std::string& what, const std::function<bool()>& ready);

/// Turns the first SIGINT or SIGTERM into an exception from the next Child call, so that sessions are
/// destroyed.
void unwind_on_signals();
bool was_interrupted();

}  // namespace shmtrace::test
