// Packs a filter's first comparison into one word.
#include "shm/pretest.h"

namespace shmtrace::shm {

static_assert(Filter::kLess == 1 && Filter::kEqual == 2 && Filter::kGreater == 4);

Pretest Pretest::of(const Filter& filter, const MarkerShape& shape, Selection selection) {
  const Filter::Comparison first = filter.comparisons[0];
  if (filter.comparison_count == 0 || first.left >= kMaxFilterFields) return {};
  const unsigned field = selection.marker_field(first.left);
  const FieldType type = shape.types[field];
  const auto literal = static_cast<int64_t>(first.literal);
  const bool comparable =
      first.right == Filter::kUnsigned ? literal >= 0 : first.right == Filter::kNegative && is_signed(type);
  const bool modest = static_cast<int64_t>(first.literal << kLiteralShift) >> kLiteralShift == literal;
  if (type < FieldType::kI8 || type > FieldType::kBool || !comparable || !modest) return {};

  uint64_t offset = 0;
  for (unsigned earlier = 0; earlier < field; ++earlier) offset += unit_size(shape.types[earlier]);
  const uint64_t end = offset % 8 + unit_size(type);
  if (offset >= 16 || end > 8) return {};
  const unsigned rejecting = (first.if_true == Filter::kReject ? first.outcomes : 0) |
                             (first.if_false == Filter::kReject ? ~first.outcomes : 0);
  return {first.literal << kLiteralShift | (is_signed(type) ? kSigned : 0) | (offset >= 8 ? kSecondWord : 0) |
          (64 - 8 * end) << kLeftShift | (64 - 8 * unit_size(type)) << kRightShift | (rejecting & 7)};
}

}  // namespace shmtrace::shm
