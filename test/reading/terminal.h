// A terminal for a command to run on.
#pragma once

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "test/support/support.h"

namespace shmtrace::test {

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

}  // namespace shmtrace::test
