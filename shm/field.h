// The types of fields and the kinds of markers. Their numbers are part of the segment and trace formats.
#pragma once

#include <cstddef>
#include <cstdint>

namespace shmtrace::shm {

/// Of an event. Only an LTTng-UST tracepoint has more than kMaxSiteFields.
inline constexpr size_t kMaxFields = 56;
/// Of a marker macro, and those that a filter can see.
inline constexpr size_t kMaxSiteFields = 16;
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

/// A marker's level is 0 for none, or else one more than LTTng's number for it. A lower one is more severe.
inline constexpr uint8_t kMaxLevel = 15;
/// That of a tracepoint which is given none. Rules take a marker without a level for one at this.
inline constexpr uint8_t kDefaultLevel = 14;

inline constexpr char kLevelNames[kMaxLevel + 1][16] = {
    "none",       "emerg",          "alert",        "crit",          "err",           "warning",
    "notice",     "info",           "debug_system", "debug_program", "debug_process", "debug_module",
    "debug_unit", "debug_function", "debug_line",   "debug"};
constexpr const char* name_of_level(uint8_t level) { return kLevelNames[level <= kMaxLevel ? level : 0]; }

/// Whether a marker at `level` is at least as severe as `least`, which may be 0 for any.
constexpr bool reaches_level(uint8_t level, uint8_t least) {
  return least == 0 || (level == 0 ? kDefaultLevel : level) <= least;
}

// The bits of a field's style, which says how it is shown.
inline constexpr uint8_t kHexStyle = 1;
inline constexpr uint8_t kFixedStyle = 2;    ///< An array of a set length, which its events need not repeat.
inline constexpr uint8_t kCountedStyle = 4;  ///< An array whose length is named as LTTng would name it.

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

/// How the bytes of a scalar, a string or a blob are to be read. Text and JSON are written by this.
enum class FieldForm : uint8_t { kInvalid, kSigned, kUnsigned, kBool, kFloat, kPointer, kText, kBytes };

struct FieldTypeInfo {
  FieldForm form;
  uint8_t size;      ///< In bytes, of a scalar or of one element of anything else.
  char ctf_type[7];  ///< What a trace's `metadata` calls it.
};

/// By FieldType. Only the first and the last row are not types.
inline constexpr FieldTypeInfo kFieldTypes[16] = {
    {FieldForm::kInvalid, 1, ""},        //
    {FieldForm::kSigned, 1, "i8_t"},     //
    {FieldForm::kSigned, 2, "i16_t"},    //
    {FieldForm::kSigned, 4, "i32_t"},    //
    {FieldForm::kSigned, 8, "i64_t"},    //
    {FieldForm::kUnsigned, 1, "u8_t"},   //
    {FieldForm::kUnsigned, 2, "u16_t"},  //
    {FieldForm::kUnsigned, 4, "u32_t"},  //
    {FieldForm::kUnsigned, 8, "u64_t"},  //
    {FieldForm::kBool, 1, "u8_t"},       //
    {FieldForm::kFloat, 4, "f32_t"},     //
    {FieldForm::kFloat, 8, "f64_t"},     //
    {FieldForm::kPointer, 8, "x64_t"},   //
    {FieldForm::kText, 1, "string"},     //
    {FieldForm::kBytes, 1, "x8_t"},      //
    {FieldForm::kInvalid, 1, ""},
};

/// The row of a type or, for an array, of its elements.
constexpr const FieldTypeInfo& info_of(FieldType type) { return kFieldTypes[uint8_t(type) & 15]; }

inline constexpr uint8_t kArrayBit = 32;

constexpr FieldType array_of(FieldType element) { return FieldType(uint8_t(element) | kArrayBit); }
constexpr FieldType element_of(FieldType type) { return FieldType(uint8_t(type) & ~kArrayBit); }
constexpr bool is_array(FieldType type) { return (uint8_t(type) & kArrayBit) != 0; }
constexpr bool is_scalar(FieldType type) { return type >= FieldType::kI8 && type <= FieldType::kPointer; }
constexpr bool is_signed(FieldType type) { return type >= FieldType::kI8 && type <= FieldType::kI64; }
/// Not a bool or a pointer.
constexpr bool is_plain_integer(FieldType type) { return type >= FieldType::kI8 && type <= FieldType::kU64; }
constexpr bool is_float(FieldType type) { return type == FieldType::kF32 || type == FieldType::kF64; }
constexpr bool is_valid(FieldType type) {
  return is_scalar(element_of(type)) || type == FieldType::kString || type == FieldType::kBytes;
}

// The tests above compare numbers, which is faster on the event path than reading the table.
static_assert(
    [] {
      using enum FieldForm;
      for (uint8_t number = 0; number < 16; ++number) {
        const FieldType type{number};
        const FieldForm form = info_of(type).form;
        if (is_signed(type) != (form == kSigned) || is_float(type) != (form == kFloat) ||
            is_plain_integer(type) != (form == kSigned || form == kUnsigned) ||
            is_scalar(type) != (form >= kSigned && form <= kPointer) || is_valid(type) != (form != kInvalid))
          return false;
      }
      return true;
    }(),
    "kFieldTypes and the tests of a FieldType disagree");

/// The bytes in a scalar, or in one element of anything else.
constexpr size_t unit_size(FieldType type) {
  constexpr uint64_t kSizeByType = [] {  // The table's sizes in one word, four bits each.
    uint64_t sizes = 0;
    for (unsigned i = 0; i < 16; ++i) sizes |= uint64_t{kFieldTypes[i].size} << (4 * i);
    return sizes;
  }();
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
