// Numbers as text, quickly.
#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <string>

namespace shmtrace::base {

/// An integer, with an optional base, or the shortest text that reads back as the same float.
template <typename Number, typename... Base>
void append_number(std::string& out, Number number, Base... base) {
  std::array<char, 32> text;  // NOLINT(cppcoreguidelines-pro-type-member-init): written before it is read.
  const char* end = std::to_chars(text.data(), text.data() + text.size(), number, base...).ptr;
  out.append(text.data(), size_t(end - text.data()));
}

/// With leading zeroes.
inline void put_three_digits(char* out, uint32_t number) {
  static constexpr auto kDigits = [] {
    std::array<std::array<char, 3>, 1000> digits{};
    for (size_t i = 0; i < digits.size(); ++i)
      digits[i] = {char('0' + i / 100), char('0' + i / 10 % 10), char('0' + i % 10)};
    return digits;
  }();
  std::memcpy(out, kDigits[number].data(), 3);
}

inline void put_nine_digits(char* out, uint32_t number) {
  put_three_digits(out, number / 1'000'000);
  put_three_digits(out + 3, number / 1000 % 1000);
  put_three_digits(out + 6, number % 1000);
}

/// Writes leftwards from `end`, and returns its start. Up to two bytes before that are overwritten.
inline char* put_digits_before(char* end, uint64_t number) {
  for (; number >= 1000; number /= 1000) put_three_digits(end -= 3, uint32_t(number % 1000));
  put_three_digits(end - 3, uint32_t(number));
  return end - 1 - int{number >= 10} - int{number >= 100};
}

}  // namespace shmtrace::base
