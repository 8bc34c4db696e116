// Reads DWARF's numbers from memory, one after the other.
#pragma once

#include <cstdint>
#include <string_view>

#include "shm/bytes.h"

namespace shmtrace::shm {

/// It never reads past its end. A number that lies there reads as zero, and clears is_sound().
class DwarfReader {
 public:
  DwarfReader() = default;
  DwarfReader(const char* at, uint64_t size) : at_(at), left_(size) {}
  explicit DwarfReader(std::string_view bytes) : DwarfReader(bytes.data(), bytes.size()) {}

  const char* position() const { return at_; }
  bool at_end() const { return left_ == 0; }
  bool is_sound() const { return is_sound_; }

  /// The next `size` bytes, or as many as there are.
  std::string_view take(uint64_t size) {
    is_sound_ &= size <= left_;
    const std::string_view bytes(at_, size < left_ ? size : left_);
    at_ += bytes.size();
    left_ -= bytes.size();
    return bytes;
  }

  template <class T>
  T fixed() {
    const std::string_view bytes = take(sizeof(T));
    return bytes.size() == sizeof(T) ? get<T>(bytes.data()) : T{};
  }

  uint64_t unsigned_number() { return leb128(false); }
  int64_t signed_number() { return static_cast<int64_t>(leb128(true)); }

  /// Reads a pointer in one of the DW_EH_PE encodings. The bytes are a copy of those `shift` further on.
  uint64_t pointer(uint8_t encoding, uint64_t shift = 0) {
    const uint64_t base = (encoding & 0x70) == 0x10 ? reinterpret_cast<uint64_t>(at_) + shift : 0;
    switch (encoding & 0x0f) {
      case 0x01:
        return base + unsigned_number();
      case 0x02:
        return base + fixed<uint16_t>();
      case 0x03:
        return base + fixed<uint32_t>();
      case 0x09:
        return base + signed_number();
      case 0x0a:
        return base + fixed<int16_t>();
      case 0x0b:
        return base + fixed<int32_t>();
      default:
        return base + fixed<uint64_t>();
    }
  }

 private:
  uint64_t leb128(bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const auto byte = fixed<uint8_t>();
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte >= 0x80) continue;
      return is_signed && (byte & 0x40) != 0 && shift + 7 < 64 ? value | ~uint64_t{0} << (shift + 7) : value;
    }
    return value;
  }

  const char* at_ = nullptr;
  uint64_t left_ = 0;
  bool is_sound_ = true;
};

}  // namespace shmtrace::shm
