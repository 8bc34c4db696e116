// Detects terminals, measures text on them, and draws the progress line.
#include "base/terminal.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <clocale>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cwchar>
#include <utility>

namespace shmtrace::base {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kFirstProgress{500};
constexpr std::chrono::milliseconds kProgressEvery{100};

std::atomic<size_t> progress_width = 0;

/// Takes one character off `text`. Output is UTF-8 whatever the user's locale is.
size_t take_width(std::string_view& text) {
  static const locale_t kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  size_t size = 1;
  while (size < text.size() && (uint8_t(text[size]) & 0xc0) == 0x80) ++size;
  int width = 1;
  if (size > 1 && kUtf8 != nullptr) {
    const locale_t before = uselocale(kUtf8);
    wchar_t wide = 0;
    mbstate_t state{};
    if (mbrtowc(&wide, text.data(), size, &state) == size) width = wcwidth(wide);
    uselocale(before);
  }
  text.remove_prefix(size);
  return width < 0 ? 1 : size_t(width);
}

}  // namespace

bool is_terminal(int descriptor) {
  const char* kind = std::getenv("TERM");
  return isatty(descriptor) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

bool wants_colour(int descriptor) {
  const char* refusal = std::getenv("NO_COLOR");
  return (refusal == nullptr || *refusal == '\0') && is_terminal(descriptor);
}

std::string paint(int descriptor, std::string_view colour, std::string_view text) {
  if (text.empty() || !wants_colour(descriptor)) return std::string(text);
  return std::string(colour).append(text).append(colour::kPlain);
}

size_t display_width(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) width += take_width(text);
  return width;
}

std::string_view fit_to_width(std::string_view text, size_t width) {
  std::string_view rest = text;
  for (size_t used = 0; !rest.empty();) {
    const size_t size = text.size() - rest.size();
    used += take_width(rest);
    if (used > width) return text.substr(0, size);
  }
  return text;
}

ProgressLine::ProgressLine(std::string label)
    : label_(std::move(label)),
      next_show_(is_terminal(STDERR_FILENO) ? Clock::now() + kFirstProgress : Clock::time_point::max()) {}

void ProgressLine::show(double share) {
  const Clock::time_point now = Clock::now();
  if (now < next_show_) return;
  next_show_ = now + kProgressEvery;
  if (const pid_t group = tcgetpgrp(STDERR_FILENO); group > 0 && group != getpgrp()) return;
  const int size = std::fprintf(stderr, "\r%s %3d%%", label_.c_str(), int(100 * std::clamp(share, 0.0, 1.0)));
  progress_width = size_t(std::max(size, 1) - 1);
}

void ProgressLine::erase() {
  if (const size_t width = progress_width.exchange(0)) std::fprintf(stderr, "\r%*s\r", int(width), "");
}

}  // namespace shmtrace::base
