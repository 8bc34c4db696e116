// The tables of events and counters.
#include "ctl/report/time/event_counts.h"

#include <algorithm>

#include "trace/model/fields.h"

namespace shmtrace::ctl {
namespace {

std::vector<base::Column> count_columns(RowKey::Kind kind, const Breakdown& breakdown) {
  using base::Unit;
  std::vector<base::Column> columns = {{"COUNT", "count", Unit::kCount}};
  if (kind == RowKey::Kind::kCounter) {
    columns.push_back({"MIN", "min", Unit::kNumber});
    for (const trace::Percentile percentile : breakdown.percentiles())
      columns.push_back({"P" + name_of(percentile), "p" + name_of(percentile), Unit::kNumber});
    columns.insert(columns.end(), {{"MAX", "max", Unit::kNumber}, {"LAST", "last", Unit::kNumber}});
  }
  columns.push_back({kind == RowKey::Kind::kCounter ? "COUNTER" : "EVENT", "name"});
  return columns;
}

}  // namespace

void EventCounts::add(const trace::Event& event, bool is_context) {
  const trace::EventClass& type = *event.type;
  const bool is_counter = trace::is_counter(event);
  if ((is_context && !is_counter) || trace::is_note(type) || type.restated) return;
  Name*& name = by_class_[&type];
  if (name == nullptr)
    name = &names_[{type.name, is_counter ? RowKey::Kind::kCounter : RowKey::Kind::kEvent}];
  const uint32_t group = groups_.is_used() ? groups_.group_of(event) : trace::Groups::kNone;
  name->has_ungrouped |= group == trace::Groups::kNone;
  Sum& sum = group == trace::Groups::kNone ? name->ungrouped : name->by_group[group];
  sum.count += is_context ? 0 : 1;
  if (!is_counter) return;
  const bool wants_samples = breakdown_.wants_histogram() || !breakdown_.percentiles().empty();
  sum.values.add({type.fields[0].type, event.values[0].bits}, wants_samples && !is_context);
}

std::vector<std::pair<RowKey, const EventCounts::Sum*>> EventCounts::sums() const {
  std::vector<std::pair<RowKey, const Sum*>> sums;
  for (const auto& [key, name] : names_) {
    if (name.has_ungrouped) sums.emplace_back(key, &name.ungrouped);
    for (const auto& [group, sum] : name.by_group)
      sums.emplace_back(RowKey{key.name, key.kind, {groups_, group}}, &sum);
  }
  std::sort(sums.begin(), sums.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
  return sums;
}

std::vector<TimeRow> EventCounts::as_time_rows() const {
  std::vector<TimeRow> rows;
  for (const auto& [key, sum] : sums()) rows.push_back({key, sum->count});
  return rows;
}

void EventCounts::write(base::Rows& rows, bool by_name, bool all,
                        const std::function<void(base::Row&)>& finish_row) const {
  constexpr size_t kUsualMarkers = 10;
  for (const RowKey::Kind kind : {RowKey::Kind::kEvent, RowKey::Kind::kCounter}) {
    auto sorted = sums();
    std::erase_if(sorted, [&](const auto& entry) { return entry.first.kind != kind; });
    if (!by_name) {
      std::stable_sort(sorted.begin(), sorted.end(),
                       [](const auto& a, const auto& b) { return a.second->count > b.second->count; });
    }
    base::Rows::Section& section = rows.section(count_columns(kind, breakdown_),
                                                all ? base::Rows::Use::kBoth : base::Rows::Use::kTextOnly);
    for (const auto& [key, sum] : section.first(sorted, all ? base::Rows::kAll : kUsualMarkers)) {
      base::Row& row =
          section.row().add("name", key.name).add("kind", key.kind_name()).add("count", sum->count);
      breakdown_.add_group(row, key.name, key.group);
      if (kind == RowKey::Kind::kCounter) sum->values.add_to(row, breakdown_);
      finish_row(row);
    }
  }
}

}  // namespace shmtrace::ctl
