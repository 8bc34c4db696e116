// What is shown only to a person at a terminal: colour, and progress.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace shmtrace::base {

/// Whether it is a terminal that can do more than print lines.
bool is_terminal(int descriptor);
/// The same, unless NO_COLOR is set and not empty.
bool wants_colour(int descriptor);

namespace colour {
inline constexpr std::string_view kBold = "\x1b[1m";
inline constexpr std::string_view kFaint = "\x1b[2m";
inline constexpr std::string_view kRed = "\x1b[31m";
inline constexpr std::string_view kGreen = "\x1b[32m";
inline constexpr std::string_view kYellow = "\x1b[33m";
inline constexpr std::string_view kCyan = "\x1b[36m";
inline constexpr std::string_view kPlain = "\x1b[0m";
}  // namespace colour

/// `text` in a colour, if `descriptor` wants it.
std::string paint(int descriptor, std::string_view colour, std::string_view text);

/// The columns that printable text takes up.
size_t display_width(std::string_view text);
/// As much of its start as fits.
std::string_view fit_to_width(std::string_view text, size_t width);

/// A line on standard error that says how far some work has got. It appears only after half a second, on a
/// terminal that this process has in the foreground.
class ProgressLine {
 public:
  explicit ProgressLine(std::string label);
  ~ProgressLine() { erase(); }
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  /// From 0 to 1.
  void show(double share);
  /// Makes way for other output.
  static void erase();

 private:
  std::string label_;
  std::chrono::steady_clock::time_point next_show_;
};

}  // namespace shmtrace::base
