// Small text tools that need no allocation, locale or libstdc++.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace shmtrace::shm {

inline constexpr uint64_t kHashSeed = 0xcbf29ce484222325;

/// Odd, and spreads any change in what it multiplies over the top bits.
inline constexpr uint64_t kHashMultiplier = 0x9e3779b97f4a7c15;

inline uint64_t hash_word(uint64_t word, uint64_t hash = kHashSeed) {
  hash = (hash ^ word) * kHashMultiplier;
  return hash ^ (hash >> 32);
}

/// A place in a table of 2^bits.
inline size_t hash_index(uint64_t word, unsigned bits) { return word * kHashMultiplier >> (64 - bits); }

inline uint64_t hash_bytes(std::string_view bytes, uint64_t hash = kHashSeed) {
  for (const char byte : bytes) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  return hash_word(bytes.size(), hash);
}

/// The text in a fixed-size field, which need not end in a NUL.
template <size_t kSize>
std::string_view text_of(const char (&field)[kSize]) {
  return {field, strnlen(field, kSize)};
}

/// Fills a fixed-size field, cutting the text to leave a NUL.
template <size_t kSize>
void set_text(char (&field)[kSize], std::string_view text) {
  const size_t size = text.size() < kSize ? text.size() : kSize - 1;
  if (size > 0) memcpy(field, text.data(), size);
  memset(field + size, 0, kSize - size);
}

/// Removes and returns what comes before the next `separator`, which is removed too.
inline std::string_view take_until(std::string_view& text, char separator) {
  size_t size = 0;
  while (size < text.size() && text[size] != separator) ++size;
  const std::string_view head(text.data(), size);
  text.remove_prefix(size < text.size() ? size + 1 : size);
  return head;
}

/// Removes `prefix` if the text starts with it.
inline bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (text.size() < prefix.size() || std::string_view(text.data(), prefix.size()) != prefix) return false;
  text.remove_prefix(prefix.size());
  return true;
}

/// The number at the start of the text, in base 10 or 16 (lower case); 0 if there is none.
inline uint64_t leading_number(std::string_view text, unsigned base = 10) {
  uint64_t value = 0;
  for (const char c : text) {
    const unsigned digit = c >= '0' && c <= '9' ? c - '0' : c >= 'a' && c <= 'f' ? c - 'a' + 10 : base;
    if (digit >= base) break;
    value = value * base + digit;
  }
  return value;
}

/// A NUL-ended string of bounded size. What does not fit is dropped, and remembered.
template <size_t kCapacity>
class FixedText {
 public:
  FixedText& add(std::string_view text) {
    for (const char c : text) add(c);
    return *this;
  }
  FixedText& add(char c) {
    if (size_ == kCapacity) {
      overflowed_ = true;
    } else {
      data_[size_++] = c;
      data_[size_] = '\0';
    }
    return *this;
  }
  FixedText& add_number(uint64_t value, unsigned base = 10) {
    uint64_t unit = 1;
    while (value / unit >= base) unit *= base;
    for (; unit != 0; unit /= base) add("0123456789abcdef"[value / unit % base]);
    return *this;
  }
  void clear() {
    size_ = 0;
    shorten(0);
  }
  void shorten(size_t size) {
    if (size < size_) size_ = size;
    data_[size_] = '\0';
    overflowed_ = false;
  }

  const char* c_str() const { return data_; }
  std::string_view view() const { return {data_, size_}; }
  size_t size() const { return size_; }
  bool overflowed() const { return overflowed_; }

 private:
  size_t size_ = 0;
  bool overflowed_ = false;
  char data_[kCapacity + 1] = {};
};

}  // namespace shmtrace::shm
