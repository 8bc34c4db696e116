// Numbers the distinct values that events have in the fields named by --by.
#pragma once

#include <array>
#include <deque>
#include <set>
#include <span>
#include <unordered_map>

#include "shm/text.h"
#include "trace/ctf/event.h"

namespace shmtrace::trace {

/// A group is one combination of values, whatever the name of the event. Events' classes must outlive it.
class Groups {
 public:
  static constexpr size_t kMaxFields = 8;
  static constexpr size_t kMaxGroups = 10'000;
  static constexpr uint32_t kNone = 0;  ///< The group of events that have none of the fields.
  static constexpr uint32_t kRest =
      1;  ///< The group of all combinations that are new after kMaxGroups others.

  struct Value {
    const FieldClass* field = nullptr;  ///< Null if the group has no value for this field.
    shm::FieldValue value{};
  };

  /// Takes up to kMaxFields names of fields, among which may be `$pid` and `$tid`.
  explicit Groups(const std::vector<std::string>& names);

  bool is_used() const { return !names_.empty(); }
  /// For a span's end, `so_far` is the group of its beginning, and the end supplies the fields that it lacks.
  uint32_t group_of(const Event& event, uint32_t so_far = kNone) {
    Recent& recent = recent_[shm::hash_index(reinterpret_cast<uintptr_t>(event.type), kCacheBits)];
    if (recent.type != event.type) [[unlikely]]
      recent = {event.type, &places_in(*event.type)};
    const Places& places = *recent.places;
    if (!places.has_any || so_far == kRest) return so_far;
    if (!places.is_one_number || so_far != kNone) return find_group(event, places, so_far);
    const uint64_t bits = event.values[size_t(places.indices[0])].bits;
    KnownNumber& known =
        known_numbers_[shm::hash_index(bits + reinterpret_cast<uintptr_t>(event.type), kCacheBits)];
    if (known.type != event.type || known.bits != bits) [[unlikely]]
      known = {event.type, bits, find_group(event, places, kNone)};
    return known.group;
  }
  /// One for each name.
  std::span<const Value> values(uint32_t group) const {
    return {values_.data() + group * names_.size(), names_.size()};
  }

  bool has_overflowed() const { return has_overflowed_; }
  /// The fields of all the events that it was given, whether --by names them or not.
  const std::set<std::string>& fields_seen() const { return fields_seen_; }

 private:
  /// Where a class has each named field: an index into its values, or one of the constants in groups.cc.
  struct Places {
    bool has_any = false;
    bool is_one_number = false;  ///< There is one name, and its field is a scalar.
    std::array<int, kMaxFields> indices{};
  };
  struct Recent {
    const EventClass* type = nullptr;
    const Places* places = nullptr;
  };

  struct KnownNumber {
    const EventClass* type = nullptr;
    uint64_t bits = 0;
    uint32_t group = kNone;
  };
  static constexpr unsigned kCacheBits = 10;

  uint32_t find_group(const Event& event, const Places& places, uint32_t so_far);
  const Places& places_in(const EventClass& type);
  uint32_t add_group(std::span<const Value> values);

  std::vector<std::string> names_;
  std::set<std::string> fields_seen_{"$pid", "$tid"};
  std::unordered_map<const EventClass*, Places> places_;
  std::array<Recent, 1U << kCacheBits> recent_{};              ///< A cache of `places_`.
  std::array<KnownNumber, 1U << kCacheBits> known_numbers_{};  ///< A cache of find_group().
  std::vector<Value> values_;                                  ///< Those of each group in turn.
  std::deque<std::string> bytes_;                              ///< What `values_` points to.
  std::vector<uint16_t> slots_;  ///< An open-addressing hash table of groups. 0 is an empty slot.
  /// Groups made from one event, and those made from a beginning and an end. Each kind has kMaxGroups.
  std::array<size_t, 2> counts_{};
  bool has_overflowed_ = false;
};

}  // namespace shmtrace::trace
