// A trace's times as dates.
#pragma once

#include <array>
#include <cstdint>
#include <ctime>
#include <string>

#include "base/number.h"

namespace shmtrace::base {

class WallTime {
 public:
  explicit WallTime(int64_t clock_offset_ns) : offset_(clock_offset_ns) {}

  /// In UTC, like 2026-03-01T09:30:00.123456789Z. It needs kNumberRoom, and returns its end.
  char* put(char* out, uint64_t time) {
    constexpr int64_t kSecond = 1'000'000'000;
    const auto ns = int64_t(time + uint64_t(offset_));
    const time_t second = ns / kSecond - (ns % kSecond < 0 ? 1 : 0);
    if (second != second_) {
      tm parts{};
      size_ = strftime(text_.data(), text_.size(), "%Y-%m-%dT%H:%M:%S.000000000Z", gmtime_r(&second, &parts));
      second_ = second;
    }
    std::memcpy(out, text_.data(), text_.size());
    put_nine_digits(out + size_ - 10, uint32_t((ns % kSecond + kSecond) % kSecond));
    return out + size_;
  }

  void append(std::string& out, uint64_t time) {
    std::array<char, kNumberRoom> text{};
    out.append(text.data(), size_t(put(text.data(), time) - text.data()));
  }

 private:
  int64_t offset_;
  time_t second_ = INT64_MIN;
  std::array<char, kNumberRoom> text_{};
  size_t size_ = 0;
};

}  // namespace shmtrace::base
