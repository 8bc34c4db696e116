// Numbers as text, quickly.
#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <string>

namespace shmtrace::base {

/// The room that a function here needs at `out`.
inline constexpr size_t kNumberRoom = 32;

/// An integer, with an optional base, or the shortest text that reads back as the same float. Returns its
/// end.
template <typename Number, typename... Base>
char* put_number(char* out, Number number, Base... base) {
  return std::to_chars(out, out + kNumberRoom, number, base...).ptr;
}

template <typename Number, typename... Base>
void append_number(std::string& out, Number number, Base... base) {
  std::array<char, kNumberRoom>
      text;  // NOLINT(cppcoreguidelines-pro-type-member-init): written before it is read.
  out.append(text.data(), size_t(put_number(text.data(), number, base...) - text.data()));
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

/// put_number() for a run of times in nanoseconds. It keeps the digits of the last one's seconds.
class NanosecondText {
 public:
  char* put(char* out, uint64_t ns) {
    constexpr uint64_t kSecond = 1'000'000'000;
    if (ns < kSecond) return put_number(out, ns);
    if (ns / kSecond != seconds_)
      size_ = size_t(put_number(text_.data(), seconds_ = ns / kSecond) - text_.data());
    std::memcpy(out, text_.data(), text_.size());
    put_nine_digits(out + size_, uint32_t(ns % kSecond));
    return out + size_ + 9;
  }
  char* put(char* out, int64_t ns) { return ns >= 0 ? put(out, uint64_t(ns)) : put_number(out, ns); }

 private:
  uint64_t seconds_ = 0;
  std::array<char, kNumberRoom> text_{};
  size_t size_ = 0;
};

/// Writes leftwards from `end`, and returns its start. Up to two bytes before that are overwritten.
inline char* put_digits_before(char* end, uint64_t number) {
  for (; number >= 1000; number /= 1000) put_three_digits(end -= 3, uint32_t(number % 1000));
  put_three_digits(end - 3, uint32_t(number));
  return end - 1 - int{number >= 10} - int{number >= 100};
}

}  // namespace shmtrace::base
