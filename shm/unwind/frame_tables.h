// Finds the description of a function in a module's .eh_frame.
#pragma once

#include <cstdint>

#include "shm/unwind/dwarf_reader.h"

namespace shmtrace::shm {

// DWARF's numbers for the two registers.
#ifdef __x86_64__
inline constexpr uint64_t kFramePointerRegister = 6;
inline constexpr uint64_t kStackPointerRegister = 7;
#else
inline constexpr uint64_t kFramePointerRegister = 29;
inline constexpr uint64_t kStackPointerRegister = 31;
#endif

/// An FDE (the description of one function), with the settings of its CIE (which several functions share).
struct FrameEntry {
  uint64_t start = 0;  ///< The function's code is the `size` bytes from here.
  uint64_t size = 0;
  uint64_t code_unit = 0;
  int64_t data_unit = 0;
  uint64_t return_register = 0;
  uint64_t shift = 0;  ///< As in FrameTables.
  uint8_t encoding = 0;
  bool is_signal_frame = false;
  DwarfReader common_program;
  DwarfReader program;
};

/// The memory that holds .eh_frame and .eh_frame_hdr. The defaults suit a module of this process. For a copy
/// from a file, the bounds keep damaged tables from doing harm.
struct FrameTables {
  uint64_t begin = 0;
  uint64_t end = UINT64_MAX;
  uint64_t shift = 0;  ///< Added to a byte's place in the copy, it gives the byte's address in the module.

  DwarfReader reader_at(uint64_t place) const {
    const bool is_inside = place >= begin && place < end;
    return {reinterpret_cast<const char*>(place), is_inside ? end - place : 0};
  }

  /// The place of the last FDE that begins at or before `address`, or 0. `index` is that of .eh_frame_hdr.
  uint64_t find(uint64_t index, uint64_t address) const {
    // Every linker makes a sorted table of pairs of 32-bit offsets from the index: the code and its FDE.
    constexpr uint8_t kRowEncoding = 0x3b;
    DwarfReader in = reader_at(index);
    const auto head = in.fixed<uint32_t>();
    if (uint8_t(head) != 1 || head >> 24 != kRowEncoding) return 0;
    in.pointer(uint8_t(head >> 8));
    const uint64_t count = in.pointer(uint8_t(head >> 16));
    const std::string_view rows = in.take(8 * count);
    const auto wanted = static_cast<int64_t>(address - shift - index);
    uint64_t after = 0;
    for (uint64_t limit = rows.size() / 8; after < limit;) {
      const uint64_t middle = (after + limit) / 2;
      get<int32_t>(&rows[8 * middle]) <= wanted ? after = middle + 1 : limit = middle;
    }
    return after != 0 ? index + get<int32_t>(&rows[8 * after - 4]) : 0;
  }

  /// False unless there is a valid FDE at `place`.
  bool read(uint64_t place, FrameEntry& entry) const {
    DwarfReader in = record_at(place);
    const auto distance_to_common = in.fixed<uint32_t>();
    bool has_extras = false;
    if (distance_to_common == 0 || !read_common(place + 4 - distance_to_common, entry, has_extras))
      return false;
    entry.shift = shift;
    entry.start = in.pointer(entry.encoding, shift);
    entry.size = in.pointer(entry.encoding & 0x0f);
    if (has_extras) in.take(in.unsigned_number());
    entry.program = in;
    return in.is_sound();
  }

 private:
  // The bytes of a CIE or an FDE after its length. No linker writes the 64-bit form.
  DwarfReader record_at(uint64_t place) const {
    DwarfReader in = reader_at(place);
    const auto size = in.fixed<uint32_t>();
    return DwarfReader(in.take(size != UINT32_MAX ? size : 0));
  }

  bool read_common(uint64_t place, FrameEntry& entry, bool& has_extras) const {
    DwarfReader in = record_at(place);
    in.take(4);
    const auto version = in.fixed<uint8_t>();
    DwarfReader letters = in;
    while (in.fixed<char>() != '\0') {
    }
    entry.code_unit = in.unsigned_number();
    entry.data_unit = in.signed_number();
    entry.return_register = version == 1 ? in.fixed<uint8_t>() : in.unsigned_number();
    entry.encoding = 0;
    entry.is_signal_frame = false;
    has_extras = letters.fixed<char>() == 'z';
    DwarfReader extras(in.take(has_extras ? in.unsigned_number() : 0));
    for (char letter = 0; has_extras && (letter = letters.fixed<char>()) != '\0';) {
      if (letter == 'L') extras.take(1);
      if (letter == 'P') extras.pointer(extras.fixed<uint8_t>());
      if (letter == 'R') entry.encoding = extras.fixed<uint8_t>();
      entry.is_signal_frame |= letter == 'S';
    }
    entry.common_program = in;
    return in.is_sound();
  }
};

}  // namespace shmtrace::shm
