#include "ctl/report/event_counts.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/table.h"
#include "base/units.h"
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

std::string EventCounts::table(bool of_counters, size_t most, bool by_name) const {
  using base::Table;
  std::vector<const std::pair<const Key, Row>*> sorted;
  for (const auto& entry : rows_) {
    if (entry.first.first == of_counters) sorted.push_back(&entry);
  }
  if (sorted.empty()) return "";
  if (!by_name) {
    std::stable_sort(sorted.begin(), sorted.end(),
                     [](const auto* a, const auto* b) { return a->second.count > b->second.count; });
  }
  std::vector<Table::Column> columns = {{"COUNT", Table::kRight}};
  if (of_counters)
    columns.insert(columns.end(), {{"MIN", Table::kRight}, {"MAX", Table::kRight}, {"LAST", Table::kRight}});
  columns.push_back({of_counters ? "COUNTER" : "EVENT"});
  Table table(columns);
  const auto text = [](const std::optional<Value>& value) { return value ? value->text() : "-"; };
  for (const auto* entry : std::span(sorted).first(std::min(most, sorted.size()))) {
    const auto& [key, row] = *entry;
    std::vector<std::string> cells = {base::format_count(row.count)};
    if (of_counters) cells.insert(cells.end(), {text(row.least), text(row.greatest), text(row.last)});
    cells.push_back(key.second);
    table.add_row(std::move(cells));
  }
  if (sorted.size() > most) {
    std::vector<std::string> cells(columns.size());
    cells.back() = "(" + base::format_count(sorted.size() - most) + " more)";
    table.add_row(std::move(cells));
  }
  return table.text();
}

}  // namespace shmtrace::ctl
