// Looks up an event's group without copying its values. find_group() may run for every event of `report
// --by`.
#include "trace/query/groups.h"

#include <algorithm>

#include "shm/text.h"

namespace shmtrace::trace {
namespace {

constexpr int kAbsent = -1;
constexpr int kOfPid = -2;
constexpr int kOfTid = -3;
constexpr unsigned kSlotBits = 16;
static_assert(4 * Groups::kMaxGroups < 1U << kSlotBits, "the hash table must stay less than half full");

const FieldClass kPidField{"$pid", shm::FieldType::kI32};
const FieldClass kTidField{"$tid", shm::FieldType::kI32};

std::string_view bytes_in(const Groups::Value& value) { return {value.value.data, value.value.size}; }

uint64_t hash_of(const Groups::Value& value, uint64_t hash) {
  if (value.field == nullptr) return hash;
  return shm::is_scalar(value.field->type) ? shm::hash_word(value.value.bits, hash)
                                           : shm::hash_bytes(bytes_in(value), hash);
}

// Two sites of one marker may give a field integers of different widths. Equal numbers are one group.
bool is_same_value(const Groups::Value& a, const Groups::Value& b) {
  if (a.field == nullptr || b.field == nullptr) return a.field == b.field;
  const shm::FieldType type = a.field->type;
  const shm::FieldType other = b.field->type;
  if (!shm::is_scalar(type))
    return type == other && (a.value.data == nullptr) == (b.value.data == nullptr) &&
           bytes_in(a) == bytes_in(b);
  return a.value.bits == b.value.bits &&
         (type == other || (shm::is_plain_integer(type) && shm::is_plain_integer(other) &&
                            (shm::is_signed(type) == shm::is_signed(other) || int64_t(a.value.bits) >= 0)));
}

}  // namespace

Groups::Groups(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (std::ranges::find(names_, name) == names_.end()) names_.push_back(name);
  }
  values_.resize((kRest + 1) * names_.size());
  if (is_used()) slots_.resize(size_t{1} << kSlotBits);
}

const Groups::Places& Groups::places_in(const EventClass& type) {
  const auto [entry, is_new] = places_.try_emplace(&type);
  Places& places = entry->second;
  if (!is_new) return places;
  // --by ignores the fields of calls, which are only the marks `guessed` and `inherited`, and a `stack`,
  // whose value is only an index.
  const auto fields =
      std::span(type.fields).first(is_call(type.kind) ? 0 : type.fields.size() - (has_stack(type) ? 1 : 0));
  for (const FieldClass& field : fields) fields_seen_.insert(field.name);
  for (size_t i = 0; i < names_.size(); ++i) {
    const auto field = std::ranges::find(fields, names_[i], &FieldClass::name);
    places.indices[i] = names_[i] == kPidField.name   ? kOfPid
                        : names_[i] == kTidField.name ? kOfTid
                        : field != fields.end()       ? int(field - fields.begin())
                                                      : kAbsent;
    places.has_any |= places.indices[i] != kAbsent;
  }
  places.is_one_number =
      names_.size() == 1 && places.indices[0] >= 0 && shm::is_scalar(fields[size_t(places.indices[0])].type);
  return places;
}

uint32_t Groups::add_group(std::span<const Value> values) {
  for (Value value : values) {
    if (value.field != nullptr && !shm::is_scalar(value.field->type) && value.value.data != nullptr)
      value.value.data = bytes_.emplace_back(bytes_in(value)).data();
    values_.push_back(value);
  }
  return uint32_t(values_.size() / names_.size() - 1);
}

uint32_t Groups::find_group(const Event& event, const Places& places, uint32_t so_far) {
  const std::span<const Value> known = values(so_far);
  const auto value_at = [&](size_t i) -> Value {
    const int index = places.indices[i];
    if (known[i].field != nullptr || index == kAbsent) return known[i];
    if (index >= 0) return {&event.type->fields[size_t(index)], event.values[size_t(index)]};
    return index == kOfPid ? Value{&kPidField, {.bits = uint64_t(event.origin.pid)}}
                           : Value{&kTidField, {.bits = uint64_t(event.origin.tid)}};
  };
  uint64_t hash = shm::kHashSeed;
  for (size_t i = 0; i < known.size(); ++i) hash = hash_of(value_at(i), hash);
  size_t slot = shm::hash_index(hash, kSlotBits);
  for (; slots_[slot] != 0; slot = (slot + 1) % (size_t{1} << kSlotBits)) {
    const std::span<const Value> stored = values(slots_[slot]);
    size_t same = 0;
    while (same < stored.size() && is_same_value(stored[same], value_at(same))) ++same;
    if (same == stored.size()) return slots_[slot];
  }

  size_t& count = counts_[so_far == kNone ? 0 : 1];
  if (count == kMaxGroups) {
    has_overflowed_ = true;
    return kRest;
  }
  ++count;
  std::vector<Value> found(known.size());
  for (size_t i = 0; i < found.size(); ++i) found[i] = value_at(i);
  return slots_[slot] = uint16_t(add_group(found));
}

}  // namespace shmtrace::trace
