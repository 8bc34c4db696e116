#pragma once

#include <array>
#include <charconv>
#include <string>

namespace shmtrace::ctl {

/// An integer, with an optional base, or the shortest text that reads back as the same float.
template <typename Number, typename... Base>
void append_number(std::string& out, Number number, Base... base) {
  std::array<char, 32> text;  // NOLINT(cppcoreguidelines-pro-type-member-init): written before it is read.
  const char* end = std::to_chars(text.data(), text.data() + text.size(), number, base...).ptr;
  out.append(text.data(), size_t(end - text.data()));
}

}  // namespace shmtrace::ctl
