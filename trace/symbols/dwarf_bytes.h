// Reads the numbers in a DWARF section, for the few tables that libdw does not read for us.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace shmtrace::trace {

/// Past the end of its bytes it reads zeroes, which end every DWARF list.
class DwarfBytes {
 public:
  explicit DwarfBytes(std::string_view bytes, uint64_t offset = 0) : rest_(bytes) { take(offset); }

  bool at_end() const { return rest_.empty(); }

  std::string_view take(uint64_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  /// Up to the next NUL, which is skipped.
  std::string_view text() {
    const std::string_view taken = take(rest_.find('\0'));
    take(1);
    return taken;
  }

  /// A little-endian number of at most 8 bytes.
  uint64_t fixed(size_t size) {
    uint64_t number = 0;
    std::ranges::copy(take(size), reinterpret_cast<char*>(&number));
    return number;
  }

  /// An unsigned LEB128: seven bits in each byte, lowest first, with the top bit set in all but the last.
  uint64_t leb128() {
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const uint64_t byte = fixed(1);
      number |= (byte & 0x7f) << shift;
      if (byte < 0x80) break;
    }
    return number;
  }

 private:
  std::string_view rest_;
};

}  // namespace shmtrace::trace
