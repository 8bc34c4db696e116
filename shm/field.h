// The types of fields and the kinds of markers. Their numbers are part of the segment and trace formats.
#pragma once

#include <cstddef>
#include <cstdint>

namespace shmtrace::shm {

inline constexpr size_t kMaxFields = 16;
/// A longer string, blob or array is cut to this many bytes and marked as cut.
inline constexpr size_t kMaxFieldBytes = size_t{64} * 1024;

enum class MarkerKind : uint8_t {
  kEvent = 0,
  kBegin = 1,
  kEnd = 2,
  kCounter = 3,
  kPrintf = 4,
  kState = 5,
  kStateClear = 6,
  kScope = 7,  ///< Only in a catalogue: its events are a kBegin and a kEnd.
  kQuery = 8,  ///< Only in a catalogue: SHMTRACE_ENABLED, which has a flag and no events.
  kEntry = 9,  ///< Of a function. In a catalogue, the marker of both entries and exits.
  kExit = 10,
};

/// As traces and JSON have it.
constexpr const char* name_of(MarkerKind kind) {
  constexpr const char* kNames[] = {"event",       "begin", "end",   "counter", "printf", "state",
                                    "state_clear", "scope", "query", "entry",   "exit"};
  return kNames[kind <= MarkerKind::kExit ? uint8_t(kind) : 0];
}

/// A scalar, a string, bytes, or array_of() a scalar.
enum class FieldType : uint8_t {
  kI8 = 1,
  kI16 = 2,
  kI32 = 3,
  kI64 = 4,
  kU8 = 5,
  kU16 = 6,
  kU32 = 7,
  kU64 = 8,
  kBool = 9,
  kF32 = 10,
  kF64 = 11,
  kPointer = 12,
  kString = 13,
  kBytes = 14,
};

inline constexpr uint8_t kArrayBit = 32;

constexpr FieldType array_of(FieldType element) { return FieldType(uint8_t(element) | kArrayBit); }
constexpr FieldType element_of(FieldType type) { return FieldType(uint8_t(type) & ~kArrayBit); }
constexpr bool is_array(FieldType type) { return (uint8_t(type) & kArrayBit) != 0; }
constexpr bool is_scalar(FieldType type) { return type >= FieldType::kI8 && type <= FieldType::kPointer; }
constexpr bool is_signed(FieldType type) { return type >= FieldType::kI8 && type <= FieldType::kI64; }
constexpr bool is_float(FieldType type) { return type == FieldType::kF32 || type == FieldType::kF64; }
constexpr bool is_valid(FieldType type) {
  return is_scalar(element_of(type)) || type == FieldType::kString || type == FieldType::kBytes;
}

/// The bytes in a scalar, or in one element of anything else.
constexpr size_t unit_size(FieldType type) {
  constexpr uint64_t kSizeByType = 0x1118'8418'4218'4211;  // One hex digit each, type 0 last.
  return (kSizeByType >> (4 * (uint8_t(type) & 15))) & 15;
}

/// The value of one field, which borrows the memory that it points to.
struct FieldValue {
  uint64_t bits = 0;           ///< A scalar: extended to 64 bits by its own sign, or a float's bit pattern.
  const char* data = nullptr;  ///< Anything else: its bytes, not aligned. Null if the program passed null.
  uint32_t size = 0;           ///< Bytes at `data`.
  uint64_t cut_from = 0;       ///< If it was cut, how many bytes it had; else 0.
};

/// Turns the low unit_size() bytes of `raw` into FieldValue::bits.
constexpr uint64_t extend_scalar(FieldType type, uint64_t raw) {
  const size_t unused = 64 - 8 * unit_size(type);
  return is_signed(type) ? uint64_t(int64_t(raw << unused) >> unused) : (raw << unused) >> unused;
}

}  // namespace shmtrace::shm
