// The tables of events and counters.
#include "ctl/report/time/event_counts.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "ctl/print/field_format.h"

namespace shmtrace::ctl {

// It holds every 64-bit integer exactly.
long double EventCounts::Value::number() const {
  if (shm::is_float(type)) return double_of(type, bits);
  return shm::is_signed(type) ? static_cast<long double>(int64_t(bits)) : static_cast<long double>(bits);
}

std::string EventCounts::Value::text() const {
  std::string out;
  append_field_text(out, type, {.bits = bits});
  return out;
}

void EventCounts::Row::add(Value value) {
  last = value;
  const long double number = value.number();
  if (std::isnan(number)) return;
  if (!least || number < least->number()) least = value;
  if (!greatest || number > greatest->number()) greatest = value;
}

void EventCounts::add(const trace::Event& event, bool is_context) {
  const trace::EventClass& type = *event.type;
  const bool is_counter = type.kind == shm::MarkerKind::kCounter && event.values.size() == 1 &&
                          shm::is_scalar(type.fields[0].type);
  if ((is_context && !is_counter) || trace::is_note(type) || type.restated) return;
  Row*& row = by_class_[&type];
  if (row == nullptr) row = &rows_[{is_counter, type.name}];
  row->count += is_context ? 0 : 1;
  if (is_counter) row->add({type.fields[0].type, event.values[0].bits});
}

void EventCounts::write(base::Rows& rows, bool of_counters, bool by_name) const {
  using base::Unit;
  constexpr size_t kUsualMarkers = 10;
  std::vector<const std::pair<const Key, Row>*> sorted;
  for (const auto& entry : rows_) {
    if (entry.first.first == of_counters) sorted.push_back(&entry);
  }
  if (!by_name) {
    std::stable_sort(sorted.begin(), sorted.end(),
                     [](const auto* a, const auto* b) { return a->second.count > b->second.count; });
  }
  std::vector<base::Column> columns = {{"COUNT", "count", Unit::kCount}};
  if (of_counters)
    columns.insert(
        columns.end(),
        {{"MIN", "min", Unit::kNumber}, {"MAX", "max", Unit::kNumber}, {"LAST", "last", Unit::kNumber}});
  columns.push_back({of_counters ? "COUNTER" : "EVENT", "name"});
  base::Rows::Section& section = rows.section(columns, base::Rows::Use::kTextOnly);
  const auto text = [](const std::optional<Value>& value) { return value ? value->text() : "-"; };
  for (const auto* entry : section.first(sorted, kUsualMarkers)) {
    const auto& [key, row] = *entry;
    base::Row& shown = section.row().add("name", key.second).add("count", row.count);
    if (of_counters)
      shown.show("min", text(row.least)).show("max", text(row.greatest)).show("last", text(row.last));
  }
}

}  // namespace shmtrace::ctl
