// Matches patterns and a filter against processes' markers, and words what does not fit.
#include "ctl/control/pattern_check.h"

#include <fmt/core.h>

#include <span>

#include "shm/filter/glob.h"
#include "shm/rules.h"

namespace shmtrace::ctl {

PatternCheck::PatternCheck(std::vector<std::string> patterns, const shm::Filter& filter, uint8_t least_level)
    : patterns_(std::move(patterns)),
      matched_(patterns_.size()),
      too_mild_(patterns_.size()),
      least_level_(least_level),
      filter_(filter),
      filter_suits_one_(filter.field_count == 0) {
  for (const auto& comparison : std::span(filter_.comparisons, filter_.comparison_count)) {
    if (comparison.left < filter_.field_count && comparison.right == shm::Filter::kNegative)
      compared_with_negative_.emplace(filter_.field_name(comparison.left));
  }
}

void PatternCheck::observe(const shm::SegmentFile& file) {
  ++processes_;
  shm::Catalogue catalogue(file.segment());
  for (uint32_t index = 0; !filter_suits_one_ || !all_matched() || !compared_with_negative_.empty();
       ++index) {
    const shm::Marker* marker = catalogue.marker(index);
    if (marker == nullptr) break;
    names_.insert(marker->name);
    for (size_t i = 0; i < patterns_.size(); ++i) {
      if (!shm::glob_match(patterns_[i], marker->name)) continue;
      if (!shm::reaches_level(marker->shape.level, least_level_)) {
        too_mild_[i] = true;
        continue;
      }
      matched_[i] = true;
      check_signs(*marker);
      if (filter_suits_one_) continue;
      const bool is_end = marker->shape.kind == shm::MarkerKind::kEnd;
      if (is_end) {
        for (const std::string& field : marker->field_names) end_fields_.emplace(field, marker->name);
      }
      if (is_end ? accepts_ends_ : !shm::follows_another(marker->shape.kind)) check_filter(*marker);
    }
  }
}

void PatternCheck::check_filter(const shm::Marker& marker) {
  filter_tried_ = true;
  for (const shm::WrittenField& field : marker.written) written_fields_.insert(field.name);
  filter_suits_one_ = shm::select_fields(filter_, marker.shape, marker.joined_field_names()).has_value();
  for (size_t field = 0; field < marker.field_names.size(); ++field) {
    fields_.insert(marker.field_names[field]);
    for (size_t wanted = 0; wanted < filter_.field_count; ++wanted) {
      if (filter_.field_name(wanted) == marker.field_names[field] &&
          filter_.can_compare(wanted, marker.shape.types[field])) {
        comparable_fields_.insert(marker.field_names[field]);
      }
    }
  }
}

void PatternCheck::check_signs(const shm::Marker& marker) {
  for (size_t field = 0; field < marker.field_names.size(); ++field) {
    const shm::FieldType type = marker.shape.types[field];
    if (type != shm::FieldType::kU64 || !compared_with_negative_.contains(marker.field_names[field]))
      continue;
    difference_ = fmt::format(
        "in the filter, field '{}' of '{}' is unsigned and so never negative, though LTTng reads it as "
        "signed; "
        "write '~0' for -1",
        marker.field_names[field], marker.name);
    compared_with_negative_.clear();
  }
}

bool PatternCheck::all_matched() const {
  return std::find(matched_.begin(), matched_.end(), false) == matched_.end();
}

std::vector<std::string> PatternCheck::unmatched_patterns() const {
  std::vector<std::string> patterns;
  for (size_t i = 0; i < patterns_.size(); ++i) {
    if (!matched_[i]) patterns.push_back(patterns_[i]);
  }
  return patterns;
}

std::vector<std::string> PatternCheck::unmatched(const std::string& where, const Suggest& suggest) const {
  std::vector<std::string> warnings;
  for (size_t i = 0; i < patterns_.size(); ++i) {
    if (matched_[i]) continue;
    std::string hint = suggest ? suggest(patterns_[i], {names_.begin(), names_.end()}) : "";
    if (too_mild_[i])
      hint = fmt::format(" at level {} or more severe; one without a level counts as {}",
                         shm::name_of_level(least_level_), shm::name_of_level(shm::kDefaultLevel));
    if (processes_ == 0 && hint.empty()) hint = "; no program linked with libshmtrace was found";
    warnings.push_back(fmt::format("no marker matches '{}'{}{}", patterns_[i], where, hint));
  }
  return warnings;
}

std::string PatternCheck::filter_problem() const {
  if (filter_suits_one_ || !filter_tried_) return {};
  for (size_t wanted = 0; wanted < filter_.field_count; ++wanted) {
    const std::string name(filter_.field_name(wanted));
    if (comparable_fields_.contains(name)) continue;
    if (fields_.contains(name))
      return fmt::format("the filter compares field '{}' with a value of another type", name);
    if (written_fields_.contains(name))
      return fmt::format("the filter cannot see field '{}': it sees only a tracepoint's first 16; move it up",
                         name);
    if (const auto end = end_fields_.find(name); end != end_fields_.end()) {
      return fmt::format(
          "the filter cannot see field '{}': it is a field of the end of span '{}', and a span is kept or "
          "dropped at its beginning; record it without the filter, and give that to 'shmtrace print' or "
          "'shmtrace report'",
          name, end->second);
    }
    std::string known;
    for (const std::string& field : fields_) {
      if (known.size() < 300) known += (known.empty() ? "; they have: " : ", ") + field;
    }
    return fmt::format("unknown field '{}' in the filter: no matching marker has it{}", name, known);
  }
  return fmt::format("no matching marker has all of the filter's fields{}",
                     accepts_ends_ && !end_fields_.empty()
                         ? "; one filter cannot mix those of a span's beginning and its end"
                         : "");
}

void PatternCheck::require_usable_filter() const {
  if (const std::string problem = filter_problem(); !problem.empty()) throw std::invalid_argument(problem);
}

}  // namespace shmtrace::ctl
