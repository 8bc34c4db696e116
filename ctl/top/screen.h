// The full-screen display of `top`.
#pragma once

#include <termios.h>

#include <optional>

#include "ctl/top/frame.h"

namespace shmtrace::ctl {

/// It draws on standard output, and reads keys from standard input if that is a terminal too.
class Screen {
 public:
  /// Notes the terminal's settings, and changes nothing yet.
  Screen();
  ~Screen() { leave(); }
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;

  void show(Frame frame);
  /// Deals with keys, a new size and Ctrl-Z. False if the user quits.
  bool attend();
  void leave();
  /// Restores the terminal after top was killed. For a process that was forked before the first show().
  void rescue() const;

 private:
  void enter();
  void draw();

  std::optional<termios> before_;
  termios during_{};
  bool entered_ = false;
  Frame frame_;
};

}  // namespace shmtrace::ctl
