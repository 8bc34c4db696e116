// `export --label`: names the slices and instants of a timeline by the values of their fields.
#pragma once

#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "trace/ctf/event.h"

namespace shmtrace::ctl {

class SliceLabels {
 public:
  /// The number that stands for a slice with no label.
  static constexpr uint64_t kNone = 0;

  /// Each item is a field, or several with commas between them.
  explicit SliceLabels(const std::vector<std::string>& lists);

  /// Makes a name like "redis:cmd GET", and returns its number. Returns kNone if the event has none of the
  /// fields.
  uint64_t add(const trace::Event& event) { return fields_.empty() ? kNone : add_name(event); }
  const std::string& name(uint64_t number) const { return names_[number - 1]; }
  /// The number may be given out again.
  void release(uint64_t number) {
    if (number != kNone) spare_.push_back(number);
  }

  /// Throws std::runtime_error if no event had one of the fields.
  void check_fields() const;

 private:
  uint64_t add_name(const trace::Event& event);
  const std::vector<size_t>& places_in(const trace::EventClass& type);

  std::vector<std::string> fields_;
  std::set<std::string> fields_seen_;
  std::unordered_map<const trace::EventClass*, std::vector<size_t>> places_;
  std::vector<std::string> names_;
  std::vector<uint64_t> spare_;
};

}  // namespace shmtrace::ctl
