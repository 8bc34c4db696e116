// Child processes.
#pragma once

#include <linux/seccomp.h>
#include <sys/types.h>

#include <cerrno>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "test/support/wait.h"

namespace shmtrace::test {

using Args = std::vector<std::string>;

/// `first`, then `second`.
Args concat(Args first, const Args& second);

// Each member has an initialiser so that `{.env = ...}` may leave out the rest under -Wextra.
struct ProcessOptions {
  Args env{};                ///< Changes to the test's environment: "NAME=value" sets, "NAME" unsets.
  std::string directory{};   ///< The working directory.
  std::string stdin_file{};  ///< Each of the three streams is a pipe to the test unless it has a file.
  std::string stdout_file{};
  std::string stderr_file{};
  std::function<void()> before_exec{};  ///< Runs in the child, to set limits or change user.
  int deadline_seconds = kDeadlineSeconds;
};

inline constexpr uid_t kNobody = 65534;

/// These are for `before_exec`. The first changes nothing unless the test runs as root.
std::function<void()> drop_root_to(uid_t user);
std::function<void()> set_limit(int resource, uint64_t most);
/// The limit on locked memory, which then binds root too.
std::function<void()> limit_locking(uint64_t bytes);
/// Makes these system calls fail in the process and its descendants, as a container does.
std::function<void()> forbid(std::vector<uint32_t> calls, uint32_t action = SECCOMP_RET_ERRNO | EPERM);

struct Result {
  int status = 0;  ///< As a shell gives it: the exit status, or 128 + `signal`.
  int signal = 0;  ///< The signal that ended it, or 0.
  pid_t pid = 0;
  std::string out;  ///< What read_line() has not taken.
  std::string err;  ///< All of it.
};

/// For `EXPECT_EQ(result.status, 0) << result`.
std::ostream& operator<<(std::ostream& stream, const Result& result);

/// A child that is killed when this is destroyed. It starts with default signal handling and three
/// descriptors. A sanitizer's report on its standard error fails the test.
class Process {
 public:
  /// argv[0] is looked up in PATH.
  explicit Process(const Args& argv, const ProcessOptions& options = {});
  ~Process();
  Process(Process&& other) noexcept;
  Process& operator=(Process&& other) noexcept;

  pid_t pid() const;
  std::string pid_text() const { return std::to_string(pid()); }

  void write(std::string_view text);
  void write_line(std::string_view line = "") { write(std::string(line) + "\n"); }
  void close_stdin();

  /// The next line of standard output, without its newline. Descendants may go on writing after the child
  /// ends.
  std::string read_line();
  /// Reads a line and throws unless it is `expected`.
  void expect_line(std::string_view expected);
  /// Waits until standard error contains `text`.
  void wait_for_stderr(std::string_view text);

  void signal(int number) const;
  /// Sends SIGSTOP and waits until it has taken effect.
  void suspend();
  bool running();

  /// Waits for the child to end, but not for descendants that hold its pipes.
  Result wait();
  /// Closes standard input, then waits.
  Result finish();
  /// Sends a signal, then waits. Throws if SIGKILL came too late to be the cause of death.
  Result stop(int signal_number);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Runs a command to its end, with empty standard input.
Result run(const Args& argv, const ProcessOptions& options = {});

/// The same, but throws unless its status is 0.
Result run_ok(const Args& argv, const ProcessOptions& options = {});

/// Whether a process, which need not be a child, exists and is not a zombie.
bool is_alive(pid_t pid);

}  // namespace shmtrace::test
