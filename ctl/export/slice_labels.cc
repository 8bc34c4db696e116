// Appends the values of the chosen fields to an event's name.
#include "ctl/export/slice_labels.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "base/printable.h"
#include "base/suggest.h"
#include "ctl/print/field_format.h"
#include "shm/text.h"

namespace shmtrace::ctl {

SliceLabels::SliceLabels(const std::vector<std::string>& lists) {
  for (std::string_view list : lists) {
    do fields_.emplace_back(shm::take_until(list, ','));
    while (!list.empty());
  }
}

const std::vector<size_t>& SliceLabels::places_in(const trace::EventClass& type) {
  const auto [entry, is_new] = places_.try_emplace(&type);
  // A call's fields are our own marks, and a stack's value is only its number.
  if (!is_new || trace::is_call(type.kind)) return entry->second;
  const auto own = std::span(type.fields).first(type.fields.size() - (trace::has_stack(type) ? 1 : 0));
  for (const trace::FieldClass& field : own) fields_seen_.insert(field.name);
  for (const std::string& name : fields_) {
    const auto field = std::ranges::find(own, name, &trace::FieldClass::name);
    if (field != own.end()) entry->second.push_back(size_t(field - own.begin()));
  }
  return entry->second;
}

uint64_t SliceLabels::add_name(const trace::Event& event) {
  const std::vector<size_t>& places = places_in(*event.type);
  if (places.empty()) return kNone;
  if (spare_.empty()) {
    names_.emplace_back();
    spare_.push_back(names_.size());
  }
  const uint64_t number = spare_.back();
  spare_.pop_back();
  std::string& name = names_[number - 1] = event.type->name;
  for (const size_t place : places) {
    const trace::FieldClass& field = event.type->fields[place];
    const shm::FieldValue& value = event.values[place];
    name += ' ';
    if (field.type == shm::FieldType::kString && value.data != nullptr) {
      name.append(value.data, value.size);
    } else {
      append_field_text(name, field, value);
    }
  }
  return number;
}

void SliceLabels::check_fields() const {
  for (const std::string& field : fields_) {
    if (fields_seen_.contains(field)) continue;
    const std::vector<std::string> known(fields_seen_.begin(), fields_seen_.end());
    throw std::runtime_error(
        fmt::format("--label: no selected event or span's beginning has the field '{}'{}",
                    base::printable(field), base::did_you_mean(base::nearest_names(field, known))));
  }
}

}  // namespace shmtrace::ctl
