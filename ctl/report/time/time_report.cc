// Sums slices into rows. add() runs for every event.
#include "ctl/report/time/time_report.h"

namespace shmtrace::ctl {

void TimeReport::add_slice(const trace::CallTree::Slice& slice) {
  if (slice.subject >= rows.size()) rows.resize(slice.subject + 1);
  TimeRow& row = rows[slice.subject];
  row.self_ns += slice.self_ns;
  if (slice.outermost) row.total_ns += slice.end - slice.begin;
  // A call that was open at a fork is counted in the parent.
  if (slice.inherited) return;
  ++row.calls;
  row.guessed += slice.guessed ? 1 : 0;
  row.durations.add(slice.end - slice.begin);
}

void TimeReport::add(const trace::Record& record) {
  const auto* event = std::get_if<trace::Event>(&record);
  if (event == nullptr) [[unlikely]] {
    lost += std::get<trace::Gap>(record).count;
    return tree_.cut(std::get<trace::Gap>(record));
  }
  events += reader_.is_context() ? 0 : 1;
  if (const trace::CallTree::Slice* slice = tree_.add(*event)) {
    add_slice(*slice);
  } else if (const shm::MarkerKind kind = event->type->kind; kind == shm::MarkerKind::kEnd) {
    lone_ends.add(*event, tree_);
  } else if (!trace::is_begin(kind) && !trace::is_end(kind)) {
    others.add(*event, reader_.is_context());
  }
}

void TimeReport::finish() {
  tree_.finish();
  for (uint32_t number = 0; number < rows.size(); ++number) rows[number].subject = tree_.subject(number);
  std::erase_if(rows, [](const TimeRow& row) { return row.calls == 0 && row.total_ns == 0; });
}

}  // namespace shmtrace::ctl
