// Draws top's frames, and handles keys, resizing and Ctrl-Z.
#include "ctl/top/screen.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <string_view>
#include <utility>

namespace shmtrace::ctl {
namespace {

// The alternate screen, and the cursor.
constexpr std::string_view kEnter = "\x1b[?1049h\x1b[?25l";
constexpr std::string_view kLeave = "\x1b[?25h\x1b[?1049l";

std::atomic<bool> resized = false;
std::atomic<bool> stop_asked = false;

void on_signal(int signal) { (signal == SIGTSTP ? stop_asked : resized).store(true); }

/// A terminal that has gone away is noticed by its SIGHUP.
void put(std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(STDOUT_FILENO, text.data(), text.size()));
    if (written <= 0) return;
    text.remove_prefix(size_t(written));
  }
}

}  // namespace

Screen::Screen() {
  if (tcgetattr(STDIN_FILENO, &during_) != 0) return;
  before_ = during_;
  during_.c_lflag &= ~tcflag_t{ICANON | ECHO};
  // Ctrl-C would otherwise discard output, perhaps the very bytes that give the screen back.
  during_.c_lflag |= NOFLSH;
  during_.c_cc[VMIN] = 1;
  during_.c_cc[VTIME] = 0;
}

void Screen::enter() {
  entered_ = true;
  for (const int signal : {SIGTSTP, SIGWINCH}) (void)std::signal(signal, on_signal);
  if (before_) tcsetattr(STDIN_FILENO, TCSANOW, &during_);
  put(kEnter);
}

void Screen::leave() {
  if (!std::exchange(entered_, false)) return;
  put(kLeave);
  if (before_) tcsetattr(STDIN_FILENO, TCSANOW, &*before_);
  (void)std::signal(SIGTSTP, SIG_DFL);
}

void Screen::rescue() const {
  put(kLeave);
  // A shell may have set the terminal its own way already.
  termios now{};
  if (before_ && tcgetattr(STDIN_FILENO, &now) == 0 && now.c_lflag == during_.c_lflag &&
      now.c_iflag == during_.c_iflag)
    tcsetattr(STDIN_FILENO, TCSANOW, &*before_);
}

void Screen::show(Frame frame) {
  frame_ = std::move(frame);
  draw();
}

void Screen::draw() {
  if (!entered_) enter();
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0)
    size = {24, 80, 0, 0};
  // Erasing after a full line would take its last character.
  std::string text = "\x1b[H";
  const char* separator = "";
  for (const std::string& line : frame_.lines(size.ws_col - 1U, size.ws_row))
    text.append(std::exchange(separator, "\n")).append(line).append("\x1b[K");
  put(text + "\x1b[J");
}

bool Screen::attend() {
  if (stop_asked.exchange(false)) {
    leave();
    (void)std::raise(SIGTSTP);
    draw();
  }
  if (resized.exchange(false)) draw();
  for (pollfd keys{STDIN_FILENO, POLLIN, 0}; before_ && poll(&keys, 1, 0) == 1;) {
    char key = 0;
    if (read(STDIN_FILENO, &key, 1) != 1 || key == 'q' || key == 'Q') return false;
  }
  return true;
}

}  // namespace shmtrace::ctl
