// Counts one process's events and times its spans.
#include "ctl/top/meter.h"

namespace shmtrace::ctl {

using shm::MarkerKind;
using trace::Event;

Meter::Meter(std::unique_ptr<shm::SegmentFile> file, unsigned ring, Metering& shared)
    : file_(std::move(file)),
      shared_(shared),
      decoder_(*file_, ring, shared.timeline, collector::Start::kProgress),
      symbols_(*file_, decoder_.catalogue()),
      groups_(shared.breakdown.fields()) {}

Meter::~Meter() { shared_.tree.end_all(decoder_.origin(0)); }

bool Meter::drain(bool whole) {
  const uint64_t scanned_ns = shm::monotonic_ns();
  const shm::Scan scan = decoder_.reader().scan({whole});
  if (!by_call_.empty() && symbols_.refresh()) by_call_.clear();
  decoder_.decode(scan, *this);
  for (const auto& [word, value] : decoder_.take_advances()) word->store(value);
  decoder_.reader().release();
  if (whole) {
    crossing_.release(scanned_ns, shared_.tree,
                      [&](const Event& end, uint64_t /*tag*/, const trace::CallTree::Slice* slice) {
                        if (slice != nullptr) count_end(end, rows_[end.type->name], *slice);
                      });
  }
  return std::ranges::any_of(scan.pieces, &shm::Piece::full);
}

Meter::Counted Meter::counted_as(const std::string& name, MarkerKind kind) {
  trace::EventClass type;
  type.name = name;
  type.kind = kind;
  return {&*shared_.classes.insert(std::move(type)).first, &rows_[name]};
}

Meter::Counted Meter::counted_call(const Event& event) {
  if (by_call_.empty()) symbols_.refresh();
  const uint64_t address = shm::CallWord{event.values[0].bits}.address();
  Counted& counted = by_call_[2 * address + (event.type->kind == MarkerKind::kExit ? 1 : 0)];
  if (counted.type != nullptr) return counted;
  const trace::ProcessSymbols::Place place = symbols_.place_of(address, event.time);
  const Counted named = counted_as(symbols_.describe(place).name, event.type->kind);
  if (place.settled || (place.module == nullptr && !place.in_doubt)) counted = named;
  return named;
}

void Meter::on_event(const Event& event, collector::RecordType& record, uint64_t /*ticks*/) {
  const MarkerKind kind = event.type->kind;
  const bool is_call = trace::is_call(kind);
  if (!is_call && record.class_id == collector::RecordType::kNone) {
    record.class_id = static_cast<uint32_t>(by_record_.size());
    by_record_.push_back(counted_as(event.type->name, kind));
  }
  const auto [type, rows] = is_call ? counted_call(event) : by_record_[record.class_id];
  const bool is_grouped = groups_.is_used();
  const bool begins = trace::is_begin(kind);
  const bool ends = trace::is_end(kind);
  const uint32_t group = is_grouped && !ends ? groups_.group_of(event) : trace::Groups::kNone;
  // With --by a span is counted at its end, whose fields may decide its group.
  if (!ends && !(begins && is_grouped)) ++(*rows)[group].total;
  if (!ends && !begins) return;
  if (trace::crosses_threads(*event.type)) {
    // The tree is shared, and remembers classes for longer than this process's decoder keeps them.
    Event lasting = event;
    const auto [known, is_new] = lasting_classes_.try_emplace(event.type);
    if (is_new) known->second = &*shared_.classes.insert(*event.type).first;
    lasting.type = known->second;
    return crossing_.add(lasting, group);
  }
  if (const trace::CallTree::Slice* slice = shared_.tree.add({event.origin, event.time, type, {}}, group))
    count_end(event, *rows, *slice);
}

void Meter::count_end(const Event& end, std::map<uint32_t, Row>& rows, const trace::CallTree::Slice& slice) {
  Row& row = rows[groups_.is_used() ? groups_.group_of(end, uint32_t(slice.tag)) : trace::Groups::kNone];
  row.total += groups_.is_used() ? 1 : 0;
  ++row.ended;
  row.durations.add(end.time - std::min(end.time, slice.begin));
}

void Meter::on_loss(const collector::Loss& loss) {
  missed_ += loss.count;
  if (loss.gap().breaks_pairs()) shared_.tree.end_all(loss.origin);
  crossing_.add(loss.gap());
}

void Meter::report(Frame::Process process, Frame& frame) {
  for (auto& [name, by_group] : rows_) {
    for (auto& [group, row] : by_group) {
      const auto count = double(row.total - row.reported);
      frame.markers.push_back({process.pid,
                               process.name,
                               name,
                               count,
                               row.total,
                               row.ended,
                               std::move(row.durations),
                               {groups_, group}});
      process.rate += count;
      row = {row.total, row.total, 0, {}};
    }
  }
  shared_.fields_seen.insert(groups_.fields_seen().begin(), groups_.fields_seen().end());
  shared_.has_overflowed |= groups_.has_overflowed();
  process.missed = missed_;
  frame.processes.push_back(std::move(process));
}

}  // namespace shmtrace::ctl
