// A filter's first comparison, worked out ahead for one marker. Most rejected events fail that one, and this
// decides it from the words that the site passes in registers.
#pragma once

#include "shm/catalogue.h"
#include "shm/filter/filter.h"

namespace shmtrace::shm {

/// Zero rejects nothing.
///
///   | literal: 47 | signed: 1 | second word: 1 | left shift: 6 | right shift: 6 | rejected outcomes: 3 |
struct Pretest {
  uint64_t bits = 0;

  /// Zero unless the comparison is of an integer field, within one of the first two words, and a modest
  /// literal.
  static Pretest of(const Filter& filter, const MarkerShape& shape, Selection selection);

  [[gnu::always_inline]] bool rejects(uint64_t w0, uint64_t w1) const {
    const uint64_t top = ((bits & kSecondWord) != 0 ? w1 : w0) << (bits >> kLeftShift & 63);
    const unsigned down = bits >> kRightShift & 63;
    const int64_t literal = static_cast<int64_t>(bits) >> kLiteralShift;
    const auto outcome = [](auto field, auto other) {
      return unsigned{field >= other} + unsigned{field > other};
    };
    const unsigned index = (bits & kSigned) != 0 ? outcome(static_cast<int64_t>(top) >> down, literal)
                                                 : outcome(top >> down, static_cast<uint64_t>(literal));
    return (bits >> index & 1) != 0;
  }

  static constexpr unsigned kRightShift = 3;
  static constexpr unsigned kLeftShift = 9;
  static constexpr uint64_t kSecondWord = 1 << 15;
  static constexpr uint64_t kSigned = 1 << 16;
  static constexpr unsigned kLiteralShift = 17;
};

}  // namespace shmtrace::shm
