#include "ctl/report/time_report.h"

namespace shmtrace::ctl {

uint64_t TimeRow::figure(const std::string& name) const {
  if (name == "total") return total_ns;
  if (name == "self") return self_ns;
  if (name == "calls") return calls;
  if (name == "max") return durations.max();
  return name == "name" ? 0 : durations.percentile(name == "p50" ? 50 : 99);
}

TimeReport report_time(trace::SelectedReader& reader) {
  TimeReport report;
  const auto add = [&rows = report.rows](const trace::CallTree::Slice& slice) {
    if (slice.subject >= rows.size()) rows.resize(slice.subject + 1);
    TimeRow& row = rows[slice.subject];
    row.self_ns += slice.self_ns;
    if (slice.outermost) row.total_ns += slice.end - slice.begin;
    // The parent counts the call.
    if (slice.inherited) return;
    ++row.calls;
    row.guessed += slice.guessed ? 1 : 0;
    row.durations.add(slice.end - slice.begin);
  };
  trace::CallTree tree(add);
  while (const trace::Record* record = reader.next()) {
    if (const auto* event = std::get_if<trace::Event>(record)) [[likely]] {
      report.events += reader.is_context() ? 0 : 1;
      if (const trace::CallTree::Slice* slice = tree.add(*event)) {
        add(*slice);
      } else if (const shm::MarkerKind kind = event->type->kind; kind == shm::MarkerKind::kEnd) {
        report.lone_ends.add(*event, tree);
      } else if (!trace::is_begin(kind) && !trace::is_end(kind)) {
        report.others.add(*event, reader.is_context());
      }
    } else {
      report.lost += std::get<trace::Gap>(*record).count;
      tree.cut(std::get<trace::Gap>(*record));
    }
  }
  tree.finish();
  for (uint32_t number = 0; number < report.rows.size(); ++number)
    report.rows[number].subject = tree.subject(number);
  std::erase_if(report.rows, [](const TimeRow& row) { return row.calls == 0 && row.total_ns == 0; });
  return report;
}

std::vector<const TimeRow*> TimeReport::flooders() const {
  constexpr uint64_t kLargeTrace = 10'000;
  constexpr uint64_t kTinyNs = 1000;
  constexpr size_t kFew = 8;
  constexpr uint64_t kLeastShare = 50;  // One event in so many.
  std::vector<const TimeRow*> tiny;
  for (const TimeRow& row : rows) {
    if (row.subject.is_function && 2 * row.calls * kLeastShare >= events &&
        row.durations.percentile(50) < kTinyNs)
      tiny.push_back(&row);
  }
  std::stable_sort(tiny.begin(), tiny.end(),
                   [](const TimeRow* a, const TimeRow* b) { return a->calls > b->calls; });
  tiny.resize(std::min(tiny.size(), kFew));
  uint64_t theirs = 0;
  for (const TimeRow* row : tiny) theirs += 2 * row->calls;
  if (events < kLargeTrace || 2 * theirs < events) tiny.clear();
  return tiny;
}

}  // namespace shmtrace::ctl
