// Sums slices into rows. add() runs for every event.
#include "ctl/report/time/time_report.h"

#include <algorithm>

namespace shmtrace::ctl {

void TimeReport::add_slice(const trace::CallTree::Slice& slice, uint32_t group) {
  if (slice.subject >= rows.size()) {
    rows.resize(slice.subject + 1);
    nested_ns_.resize(rows.size());
  }
  const bool is_grouped = group != trace::Groups::kNone;
  TimeRow& row = is_grouped ? grouped_[uint64_t{slice.subject} << 32 | group] : rows[slice.subject];
  row.is_async |= slice.is_async;
  if (slice.guessed) [[unlikely]] {
    if (slice.unpaired <= trace::Unpaired::kNeverEnded)
      row.open_ns = std::max(row.open_ns, now_ - std::min(now_, slice.begin));
    row.untimed += slice.unpaired == trace::Unpaired::kIdReused ? 1 : 0;
    if (unpaired_.add(slice)) return;
  }
  row.self_ns += slice.self_ns;
  // The span around this one may be in another group, so in groups every span counts.
  const bool adds_to_total = slice.outermost || (is_grouped && !tree_.subject(slice.subject).is_function);
  (adds_to_total ? row.total_ns : nested_ns_[slice.subject]) += slice.end - slice.begin;
  // A call that was open at a fork is counted in the parent.
  if (slice.inherited) return;
  ++row.calls;
  row.guessed += slice.guessed ? 1 : 0;
  row.durations.add(slice.end - slice.begin);
}

void TimeReport::add(const trace::Record& record) {
  const auto* event = std::get_if<trace::Event>(&record);
  if (event == nullptr) [[unlikely]] {
    if (std::get<trace::Gap>(record).lost_samples()) return;
    has_gaps = true;
    lost += std::get<trace::Gap>(record).count;
    return tree_.cut(std::get<trace::Gap>(record));
  }
  now_ = event->time;
  events += reader_.is_context() ? 0 : 1;
  const shm::MarkerKind kind = event->type->kind;
  const bool is_grouped = groups.is_used();
  if (const trace::CallTree::Slice* slice =
          tree_.add(*event, is_grouped && trace::is_begin(kind) ? groups.group_of(*event) : 0)) {
    add_slice(*slice, is_grouped ? groups.group_of(*event, uint32_t(slice->tag)) : trace::Groups::kNone);
  } else if (kind == shm::MarkerKind::kEnd) {
    lone_ends.add(*event, tree_);
  } else if (!trace::is_begin(kind) && !trace::is_end(kind)) {
    others.add(*event, reader_.is_context());
  }
}

void TimeReport::finish() {
  now_ = reader_.end_time(now_);
  tree_.finish();
  // Coroutines that happen to end in order only look recursive.
  for (const uint32_t subject : tree_.suspended()) rows[subject].total_ns += nested_ns_[subject];
  const auto key_of = [&](uint32_t number, uint32_t group) {
    const trace::CallTree::Subject& subject = tree_.subject(number);
    return RowKey{
        subject.name, subject.is_function ? RowKey::Kind::kFunction : RowKey::Kind::kSpan, {groups, group}};
  };
  for (uint32_t number = 0; number < rows.size(); ++number)
    rows[number].key = key_of(number, trace::Groups::kNone);
  for (auto& [key, row] : grouped_)
    rows.emplace_back(std::move(row)).key = key_of(uint32_t(key >> 32), uint32_t(key));
  grouped_.clear();
  // A group in which nothing ended gets no row, so another of its name must say what was left out.
  const auto empty = std::stable_partition(
      rows.begin(), rows.end(), [](const TimeRow& row) { return row.calls != 0 || row.total_ns != 0; });
  for (auto row = empty; row != rows.end(); ++row) {
    if (row->open_ns == 0 && row->untimed == 0) continue;
    const auto other = std::find_if(rows.begin(), empty,
                                    [&](const TimeRow& each) { return each.key.name == row->key.name; });
    if (other == empty) continue;
    other->open_ns = std::max(other->open_ns, row->open_ns);
    other->untimed += row->untimed;
  }
  rows.erase(empty, rows.end());
  for (TimeRow& row : rows) row.open_ns = row.open_ns > row.durations.max() ? row.open_ns : 0;
}

}  // namespace shmtrace::ctl
