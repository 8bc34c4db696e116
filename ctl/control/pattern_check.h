// Finds the patterns and filters that cannot do what their author meant.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "shm/filter/filter.h"
#include "shm/view/catalogue.h"
#include "shm/view/segment_file.h"

namespace shmtrace::ctl {

/// Given a pattern and the names that exist, returns something like "; did you mean 'net:rx'?", or nothing.
using Suggest = std::function<std::string(const std::string&, const std::vector<std::string>&)>;

class PatternCheck {
 public:
  PatternCheck(std::vector<std::string> patterns, const shm::Filter& filter, uint8_t least_level = 0);

  /// Lets the filter name the fields of a span's end, as a trigger's filter may.
  void accept_ends() { accepts_ends_ = true; }

  /// Checks one process's markers. It returns at once if every pattern and the filter have already found one.
  void observe(const shm::SegmentFile& file);

  bool all_matched() const;
  bool saw_any_process() const { return processes_ != 0; }
  /// The patterns that matched no marker.
  std::vector<std::string> unmatched_patterns() const;
  /// A warning for each pattern that matched no marker. `where` ends its first clause.
  std::vector<std::string> unmatched(const std::string& where, const Suggest& suggest) const;
  /// Empty, unless markers matched and the filter suits none of them.
  std::string filter_problem() const;
  /// Throws filter_problem() as std::invalid_argument, unless it is empty.
  void require_usable_filter() const;
  /// A warning, if the filter compares an unsigned 64-bit field with a negative number.
  const std::string& difference_from_lttng() const { return difference_; }

 private:
  void check_filter(const shm::Marker& marker);
  void check_signs(const shm::Marker& marker);

  std::vector<std::string> patterns_;
  std::vector<bool> matched_;
  std::vector<bool> too_mild_;  // The pattern matched only markers below the level.
  uint8_t least_level_;
  shm::Filter filter_;
  bool filter_suits_one_;
  bool filter_tried_ = false;
  bool accepts_ends_ = false;
  size_t processes_ = 0;
  std::set<std::string> names_;
  std::set<std::string> fields_;
  std::set<std::string> written_fields_;
  std::map<std::string, std::string> end_fields_;  // From a field to a span whose end has it.
  std::set<std::string> comparable_fields_;
  std::set<std::string> compared_with_negative_;  // Emptied once there is a difference.
  std::string difference_;
};

}  // namespace shmtrace::ctl
