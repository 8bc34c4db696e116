// Packs runs of events into packets, and chooses their lanes.
#include "trace/ctf/trace_writer.h"

#include <algorithm>
#include <stdexcept>

#include "trace/ctf/payload.h"

namespace shmtrace::trace {
namespace {

/// A smaller run is not worth a write of its own.
constexpr size_t kMinRunBytes = 2048;
constexpr size_t kMaxThreadLanes = 48;
constexpr size_t kMaxHeldBytes = size_t{64} << 20;
/// So many gaps may overlap before one has its beginning moved.
constexpr size_t kExactLostLanes = 8;
constexpr size_t kRunEndSlots = 4096;

/// The lane from `first` on with the latest end that is not after `time`; failing that, a new one.
size_t best_fit(std::span<const Lane> lanes, size_t first, uint64_t time) {
  size_t best = lanes.size();
  for (size_t i = first; i < lanes.size(); ++i) {
    if (lanes[i].end <= time && (best == lanes.size() || lanes[i].end > lanes[best].end)) best = i;
  }
  return best;
}

size_t pick_lost_lane(std::span<const Lane> lanes, const Gap& gap) {
  const auto exact = lanes.first(std::min(lanes.size(), kExactLostLanes));
  if (const size_t lane = best_fit(exact, 0, gap.begin); lane < kExactLostLanes) return lane;
  const auto earliest = std::min_element(exact.begin(), exact.end(),
                                         [](const Lane& a, const Lane& b) { return a.end < b.end; });
  if (earliest->end <= gap.end) return size_t(earliest - exact.begin());
  // Further lanes are kept for gaps as late as this one, so that they stay few.
  return best_fit(lanes, kExactLostLanes, gap.end);
}

void append_loss_packet(std::string& out, size_t lane, const Gap& gap, uint64_t end, uint64_t discarded) {
  const size_t size = sizeof(PacketHeader) + kLossContextBytes + gap.cause.size() + 1;
  out.resize(out.size() + size);
  char* at = put(&out[out.size() - size], packet_header(LaneKind::kLost, lane, gap.begin, end, size));
  std::copy(gap.cause.begin(), gap.cause.end(), put(put(at, discarded), gap.origin));
}

}  // namespace

TraceWriter::TraceWriter(TraceOptions options)
    : store_(std::move(options), classes_), run_ends_(kRunEndSlots) {
  if (store_.rotates()) open_slices_.emplace(classes_, held_);
}

void TraceWriter::begin_run(Origin origin, size_t max_events, size_t max_payload_bytes) {
  origin_ = origin;
  run_room_ = max_events * kExtendedHeaderBytes + max_payload_bytes + kOverrun;
  run_.reserve(kThreadPacketHeaderBytes + run_room_, 0);
  cursor_ = run_.data() + kThreadPacketHeaderBytes;
  run_events_ = 0;
  run_in_order_ = true;
  cpu_ = -1;
  run_has_notes_ = false;
  // Far from any real time, so that no Packer takes the first event.
  last_time_ = uint64_t{1} << 63;
}

char* TraceWriter::put_header(ClassId id, uint64_t time) {
  uint64_t previous = std::exchange(last_time_, time);
  if (run_events_++ == 0) run_begin_ = previous = time;
  if (time < previous) run_in_order_ = false;
  return put_event_header(cursor_, id, time, previous);
}

void TraceWriter::add(ClassId id, uint64_t time, std::span<const shm::FieldValue> values) {
  const EventClass& type = classes_.type(id);
  if (values.size() != type.fields.size()) {
    throw std::logic_error("an event of marker '" + type.name + "' has the wrong number of values");
  }
  run_has_notes_ |= !is_counted(type);
  const auto used = size_t(cursor_ - run_.data());
  run_.reserve(used + kExtendedHeaderBytes + kMaxPayloadBytes + run_room_, used);
  cursor_ = run_.data() + used;
  if (cpu_ >= 0 && !is_note(type)) {
    const Variant variant = variant_for(type, values) | kHasCpu;
    cursor_ = put_payload(put(put_header(classes_.variant_of(id, variant), time), CpuNumber(cpu_)), type,
                          variant, values);
    return;
  }
  const uint64_t previous = last_time_;
  if (char* end = put_regular_payload(put_header(id, time), type, values)) [[likely]] {
    cursor_ = end;
    return;
  }
  // Take the header back: it needs the variant's id.
  last_time_ = previous;
  --run_events_;
  const Variant variant = variant_for(type, values);
  cursor_ = put_payload(put_header(classes_.variant_of(id, variant), time), type, variant, values);
}

void TraceWriter::end_run() {
  if (run_events_ == 0) return;
  if (open_slices_) open_slices_->follow(origin_, run_begin_, {run_start(), cursor_});
  RunEnd& previous = run_ends_[uint32_t(origin_.tid) % kRunEndSlots];
  const size_t lane = pick_thread_lane(previous);
  previous = {origin_, last_time_, lane};
  if (lane < kMaxThreadLanes) {
    write_run(lane);
  } else {
    hold_run();
  }
  run_events_ = 0;
}

size_t TraceWriter::pick_thread_lane(const RunEnd& previous) const {
  if (!run_in_order_) return kMaxThreadLanes;
  // Readers break ties by lane, so a run that begins as its thread's last one ended may not go to an earlier
  // one.
  const std::span<const Lane> lanes = store_.lanes(LaneKind::kThread);
  const size_t first = previous.origin == origin_ && previous.time == run_begin_ ? previous.lane : 0;
  const bool is_small = size_t(cursor_ - run_start()) < kMinRunBytes;
  if (is_small || first == kMaxThreadLanes) return kMaxThreadLanes;
  return best_fit(lanes, first, run_begin_);
}

void TraceWriter::write_run(size_t lane) {
  const auto size = size_t(cursor_ - run_.data());
  put(put(run_.data(), packet_header(LaneKind::kThread, lane, run_begin_, last_time_, size)), origin_);
  store_.append({LaneKind::kThread, lane}, {.bytes = {run_.data(), size},
                                            .end = last_time_,
                                            .events = run_events_,
                                            .may_have_notes = run_has_notes_});
}

void TraceWriter::hold_run() {
  uint64_t time = run_begin_;
  for (const char* at = run_start(); at != cursor_;) {
    uint32_t id = 0;
    const char* payload = get_event_header(at, cursor_, id, time);
    at = payload == nullptr ? nullptr : classes_.payload_end(id, payload, cursor_);
    if (at == nullptr || at > cursor_) throw std::logic_error("a packed event does not match its class");
    held_.add(origin_, id, time, {payload, size_t(at - payload)});
  }
  if (held_.memory() >= kMaxHeldBytes) held_.write_to(store_);
}

void TraceWriter::add_gap(const Gap& gap) {
  if (gap.count == 0) return;
  if (open_slices_ && gap.breaks_pairs()) open_slices_->forget(gap);
  Gap& kept = gaps_.emplace_back(gap);
  kept.begin = std::min(gap.begin, gap.end);
  kept.cause.resize(strnlen(gap.cause.c_str(), kMaxCauseBytes));
}

// babeltrace2 places a loss between the ends of two packets. So a gap is a packet that ends at its
// beginning, and one that spans it and raises the count.
void TraceWriter::write_gaps() {
  std::stable_sort(gaps_.begin(), gaps_.end(), [](const Gap& a, const Gap& b) { return a.end < b.end; });
  for (Gap& gap : gaps_) {
    const std::span<const Lane> lanes = store_.lanes(LaneKind::kLost);
    const size_t index = pick_lost_lane(lanes, gap);
    const Lane lane = index < lanes.size() ? lanes[index] : Lane{};
    gap.begin = std::max(gap.begin, lane.end);
    // Only a damaged segment claims so many. A sum that wraps or is all ones would abort babeltrace2.
    gap.count = std::min(gap.count, (UINT64_MAX - lane.discarded) / 1024);
    std::string packets;
    append_loss_packet(packets, index, gap, gap.begin, lane.discarded);
    append_loss_packet(packets, index, gap, gap.end, lane.discarded + gap.count);
    store_.append({LaneKind::kLost, index}, {.bytes = packets, .end = gap.end, .lost = gap.count});
  }
  gaps_.clear();
}

void TraceWriter::commit(std::string_view progress) {
  if (open_slices_) open_slices_->restate_idle_threads();
  held_.write_to(store_);
  write_gaps();
  store_.commit(progress);
}

bool TraceWriter::rotate_if_due() {
  if (!held_.empty() || !gaps_.empty() || !store_.rotate_if_due()) return false;
  if (open_slices_) open_slices_->begin_chunk();
  return true;
}

void TraceWriter::rotate() {
  store_.rotate();
  if (!open_slices_) open_slices_.emplace(classes_, held_);
  open_slices_->begin_chunk();
}

TraceTotals mend_trace(const std::string& directory) {
  const std::optional<Checkpoint> checkpoint =
      holds_trace(directory) ? read_checkpoint(directory) : std::nullopt;
  if (!checkpoint) {
    throw std::runtime_error("cannot mend '" + directory +
                             "': it has no checkpoint; give the directory that the trace was written to");
  }
  return TraceWriter({.directory = directory, .identity = checkpoint->identity, .resume = true}).totals();
}

}  // namespace shmtrace::trace
