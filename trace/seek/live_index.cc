// Merges by time what passes the sieve, and offers a point between each two cells.
#include "trace/seek/live_index.h"

#include <algorithm>
#include <array>
#include <optional>

#include "trace/ctf/trace_reader.h"

namespace shmtrace::trace {
namespace {

// Sifted events wait in case an earlier one is still to be written: the latest kLeastWaiting of them, and any
// that are younger than kWaitNs.
constexpr size_t kLeastWaiting = 16'384;
constexpr uint64_t kWaitNs = 250'000'000;
// The index is given up when more events than this are waiting, which they are at about 700,000 a second.
constexpr size_t kMostWaiting = 262'144;
constexpr size_t kMostStops = 262'144;
// CallTree drops old spans at a depth that the slices left out by the sieve count towards.
constexpr size_t kMostDepth = CallTree::kMaxOpenSpans - PacketSieve::kMostNested - 1;

}  // namespace

void LiveIndex::watch(const WrittenPacket& packet, const ClassTable& classes) {
  if (state_ == nullptr) return;
  const bool has_resumed = bytes_ == 0 && (packet.offset != 0 || packet.chunk > 1);
  const bool deletes_chunks = options_.kept_chunks != 0 && packet.chunk > options_.kept_chunks;
  if (has_resumed || deletes_chunks || state_->waiting_count > kMostWaiting) return state_.reset();
  bytes_ += packet.bytes.size();
  const Place key{uint32_t(packet.chunk), uint32_t(packet.lane.kind), packet.lane.index};
  std::deque<Sifted>& lane = state_->waiting[key];
  const size_t before = lane.size();
  state_->sieve.sift(packet, classes, lane);
  state_->waiting_count += lane.size() - before;
  if (lane.empty()) state_->waiting.erase(key);
}

void LiveIndex::advance(uint64_t time) { build_until(time - std::min(time, kWaitNs), kLeastWaiting); }

void LiveIndex::build_until(uint64_t time, size_t left) {
  while (state_ != nullptr && state_->waiting_count > left) {
    const auto lane = std::ranges::min_element(
        state_->waiting, {}, [](const auto& entry) { return entry.second.front().place.time; });
    const Sifted& sifted = lane->second.front();
    if (sifted.place.time >= time) return;
    if (!build(sifted)) return state_.reset();
    --state_->waiting_count;
    lane->second.pop_front();
    if (lane->second.empty()) state_->waiting.erase(lane);
  }
}

bool LiveIndex::build(const Sifted& sifted) {
  SeekIndex::Builder& builder = state_->builder;
  const uint64_t time = sifted.place.time;
  if (PacketSieve::cell_of(time) > PacketSieve::cell_of(state_->time)) builder.offer_point();
  const bool is_late = time < state_->time;
  state_->time = std::max(state_->time, time);
  if (sifted.events != 0) {
    builder.pass(sifted.place, sifted.events);
    return true;
  }
  if (sifted.type == nullptr) {
    builder.add(Gap{sifted.origin, time, sifted.values[0], sifted.values[1], ""});
    return !is_late;
  }
  const std::array<shm::FieldValue, 2> values = {{{.bits = sifted.values[0]}, {.bits = sifted.values[1]}}};
  const Event event{
      sifted.origin, time, sifted.type, {values.data(), std::min(values.size(), sifted.type->fields.size())}};
  if (!state_->seams.is_repeat(event, sifted.place.part)) builder.add(event, sifted.place);
  return (!is_late || is_note(*sifted.type)) && builder.needed().depth() < kMostDepth &&
         builder.stops() < kMostStops;
}

void LiveIndex::save(const std::string& directory, uint64_t time) {
  if (bytes_ < options_.least_bytes) return;
  build_until(time, 0);
  if (state_ == nullptr) return;
  const TraceReader reader({directory});
  const std::optional<uint64_t> fingerprint = reader.fingerprint();
  if (fingerprint && reader.size() == bytes_ && reader.warnings().empty())
    state_->builder.index().save(directory, *fingerprint);
}

}  // namespace shmtrace::trace
