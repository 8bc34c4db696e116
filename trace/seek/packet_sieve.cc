// Walks a packet's bytes with a stack of its open slices. sift_stretch() runs for every event that the
// collector writes, once a trace has spans or calls.
#include "trace/seek/packet_sieve.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "shm/text.h"
#include "trace/ctf/format.h"

namespace shmtrace::trace {
namespace {

std::array<uint64_t, 2> first_numbers(const EventClass& type, const char* payload) {
  std::array<uint64_t, 2> numbers{};
  for (size_t i = 0; i < std::min(numbers.size(), type.fields.size()) && shm::is_scalar(type.fields[i].type);
       ++i) {
    const size_t size = shm::unit_size(type.fields[i].type);
    std::memcpy(&numbers[i], payload, size);
    numbers[i] = shm::extend_scalar(type.fields[i].type, numbers[i]);
    payload += size;
  }
  return numbers;
}

}  // namespace

void PacketSieve::learn_classes() {
  for (auto id = uint32_t(shapes_.size()); id < classes_->size(); ++id) {
    const EventClass& type = classes_->type(id);
    Shape& shape = shapes_.emplace_back();
    if (std::ranges::all_of(type.fields, shm::is_scalar, &FieldClass::type)) {
      shape.size = uint32_t(classes_->context_size(id));
      for (const FieldClass& field : type.fields) shape.size += uint32_t(shm::unit_size(field.type));
    }
    shape.context_size = uint8_t(classes_->context_size(id));
    const bool begins = is_begin(type.kind);
    if (is_note(type) || is_async(type)) {
      shape.effect = Effect::kKept;
    } else if (begins || is_end(type.kind)) {
      const bool is_odd =
          type.restated || type.role == Role::kTimedEnd || (is_call(type.kind) && type.fields.size() > 1);
      shape.effect = is_odd               ? Effect::kKeptWithSlices
                     : is_call(type.kind) ? (begins ? Effect::kEnters : Effect::kLeaves)
                                          : (begins ? Effect::kBegins : Effect::kEnds);
      shape.name = names_.try_emplace(type.name, uint32_t(names_.size())).first->second;
    } else if (type.kind == shm::MarkerKind::kCounter || is_switch(type)) {
      shape.effect = Effect::kReplaces;
    } else if (type.role == Role::kLockAcquire || type.role == Role::kLockRelease) {
      shape.effect = type.role == Role::kLockAcquire ? Effect::kAcquires : Effect::kReleases;
    }
    has_counted_effects_ |= shape.effect != Effect::kNone && is_counted(type);
  }
}

void PacketSieve::sift(const WrittenPacket& packet, const ClassTable& classes, std::deque<Sifted>& out) {
  classes_ = &classes;
  packet_ = &packet;
  if (packet.lane.kind == LaneKind::kLost) return sift_gap(out);
  if (std::exchange(chunk_, packet.chunk) != packet.chunk) calls_in_chunk_.clear();
  learn_classes();
  const bool is_merged = packet.lane.kind == LaneKind::kMerged;
  const char* at = packet.bytes.data() + (is_merged ? sizeof(PacketHeader) : kThreadPacketHeaderBytes);
  Spot last{at, get<PacketHeader>(packet.bytes.data()).begin};
  if (!has_counted_effects_ && !packet.may_have_notes) {
    // A reader may read such a packet again from its first event, so it needs no walk.
    out.push_back({.place = place_of(last), .events = uint32_t(packet.events)});
    return;
  }
  while (at < packet.bytes.end()) {
    uint32_t events = 0;
    at = is_merged ? sift_stretch<true>(at, last, events) : sift_stretch<false>(at, last, events);
    keep_thread();
    std::ranges::sort(kept_, {}, &Spot::at);
    for (const Spot spot : kept_) out.push_back(decode(spot));
    out.push_back({.place = place_of(last), .events = events});
    kept_.clear();
    thread_start_ = 0;
  }
}

void PacketSieve::sift_gap(std::deque<Sifted>& out) const {
  const char* before = packet_->bytes.data();
  const char* spanning = before + packet_->bytes.size() / 2;
  const auto header = get<PacketHeader>(spanning);
  const char* context = spanning + sizeof header;
  const Gap gap{get<Origin>(context + sizeof(uint64_t)), header.begin, header.end,
                get<uint64_t>(context) - get<uint64_t>(before + sizeof header), context + kLossContextBytes};
  if (gap.count != 0 && gap.breaks_pairs())
    out.push_back(
        {.place = place_of({before, gap.begin}), .origin = gap.origin, .values = {gap.end, gap.count}});
}

template <bool kIsMerged>
const char* PacketSieve::sift_stretch(const char* at, Spot& last, uint32_t& events) {
  const char* const end = packet_->bytes.end();
  Shape* const shapes = shapes_.data();
  // These are copies, so that they stay in registers.
  Spot spot = last;
  size_t depth = 0;
  uint32_t count = 0;
  uint64_t cell = 0;
  uint32_t begin_size = 0;  // These three are the sizes of the latest such payloads.
  uint32_t end_size = 0;
  uint32_t other_size = 0;
  Origin origin;
  const auto keep_with_slices = [&]() __attribute__((always_inline)) {
    depth_ = std::exchange(depth, 0);
    keep_slices();
    kept_.push_back({spot.at, spot.time});
  };
  const auto open = [&](uint64_t key) __attribute__((always_inline)) {
    if (depth == kMostNested) [[unlikely]]
      return keep_with_slices();
    slices_[depth++] = {key, spot};
  };
  const auto close = [&](uint64_t key) __attribute__((always_inline)) {
    if (depth == 0 || slices_[depth - 1].key != key) [[unlikely]]
      return keep_with_slices();
    --depth;
  };
  for (; at < end; ++count) {
    uint32_t id = 0;
    uint64_t time = spot.time;
    const char* payload = get_event_header(at, at + kExtendedHeaderBytes, id, time);
    if (cell_of(time) != cell) [[unlikely]] {
      if (count != 0) break;
      cell = cell_of(time);
    }
    spot = {at, time};
    if constexpr (kIsMerged) {
      if (const auto next = get<Origin>(payload); std::exchange(origin, next) != next) {
        depth_ = std::exchange(depth, 0);
        keep_thread();
      }
      payload += sizeof origin;
    }
    // Each branch below advances by a size that it already has. The CPU can then predict the branch and
    // decode the next event, without waiting for this load.
    Shape& shape = shapes[id];
    if (shape.effect == Effect::kEnters || shape.effect == Effect::kLeaves) {
      if (shape.context_size != 0) [[unlikely]] {
        asm("");  // Keeps this a branch.
        payload += sizeof(CpuNumber);
      }
      const uint64_t key = uint64_t{get<uint32_t>(payload)} << 1 | 1;
      shape.effect == Effect::kEnters ? open(key) : close(key);
      at = payload + sizeof(uint32_t);
      continue;
    }
    const auto skip = [&](uint32_t & usual_size) __attribute__((always_inline)) {
      if (shape.size != usual_size) [[unlikely]] {
        if (shape.size == kVaries) return classes_->payload_end(id, payload, end);
        usual_size = shape.size;
      }
      asm("" : "+r"(usual_size));  // Stops the compiler from using the loaded size instead.
      return payload + usual_size;
    };
    if (shape.effect == Effect::kBegins) {
      at = skip(begin_size);
      open(uint64_t{shape.name} << 1);
      continue;
    }
    if (shape.effect == Effect::kEnds) {
      at = skip(end_size);
      close(uint64_t{shape.name} << 1);
      continue;
    }
    at = skip(other_size);
    if (shape.effect == Effect::kKeptWithSlices) {
      keep_with_slices();
    } else if (shape.effect != Effect::kNone) {
      add_rare(shape, id, spot, payload + shape.context_size);
    }
  }
  last = spot;
  depth_ = depth;
  events = count;
  return at;
}

void PacketSieve::add_rare(Shape& shape, uint32_t id, Spot spot, const char* payload) {
  if (shape.effect == Effect::kAcquires) {
    locks_.push_back({first_numbers(classes_->type(id), payload)[0], spot});
    return;
  }
  if (shape.effect == Effect::kReleases) return release(first_numbers(classes_->type(id), payload)[0], spot);
  if (shape.effect == Effect::kReplaces) {
    if (shape.latest >= thread_start_ && shape.latest < kept_.size() &&
        payload_of(kept_[shape.latest]).first == id) {
      kept_[shape.latest] = spot;
      return;
    }
    shape.latest = uint32_t(kept_.size());
  }
  kept_.push_back(spot);
}

void PacketSieve::release(uint64_t lock, Spot spot) {
  if (locks_.empty() || locks_.back().key != lock) {
    keep_locks();
    return kept_.push_back(spot);
  }
  const Spot acquired = locks_.back().spot;
  locks_.pop_back();
  const auto [id, payload] = payload_of(acquired);
  const Hold hold{lock, first_numbers(classes_->type(id), payload)[1] != 0, acquired, spot};
  const Hold earlier = std::exchange(holds_[shm::hash_index(lock, kHoldBits)], hold);
  has_holds_ = true;
  if (earlier.acquired.at != nullptr && (earlier.lock != lock || earlier.is_shared != hold.is_shared))
    kept_.insert(kept_.end(), {earlier.acquired, earlier.released});
}

void PacketSieve::keep_slices() {
  for (size_t i = 0; i < depth_; ++i) kept_.push_back(slices_[i].spot);
  depth_ = 0;
}

void PacketSieve::keep_locks() {
  for (const Opened& lock : locks_) kept_.push_back(lock.spot);
  locks_.clear();
}

void PacketSieve::keep_thread() {
  keep_slices();
  keep_locks();
  if (std::exchange(has_holds_, false)) {
    for (const Hold& hold : std::exchange(holds_, {})) {
      if (hold.acquired.at != nullptr) kept_.insert(kept_.end(), {hold.acquired, hold.released});
    }
  }
  thread_start_ = kept_.size();
}

Place PacketSieve::place_of(Spot spot) const {
  const WrittenPacket& packet = *packet_;
  return {uint32_t(std::max<uint64_t>(packet.chunk, 1) - 1),
          uint32_t(packet.lane.kind),
          packet.lane.index,
          packet.offset,
          packet.offset + uint64_t(spot.at - packet.bytes.data()),
          spot.time};
}

std::pair<uint32_t, const char*> PacketSieve::payload_of(Spot spot) const {
  uint32_t id = 0;
  const char* after_header = get_event_header(spot.at, spot.at + kExtendedHeaderBytes, id, spot.time);
  return {id, after_header + (packet_->lane.kind == LaneKind::kMerged ? sizeof(Origin) : 0) +
                  classes_->context_size(id)};
}

Sifted PacketSieve::decode(Spot spot) {
  const auto [id, payload] = payload_of(spot);
  const EventClass& type = classes_->type(id);
  const bool is_merged = packet_->lane.kind == LaneKind::kMerged;
  return {.place = place_of(spot),
          .type = is_call(type.kind) ? &call_class(id, get<uint32_t>(payload)) : &type,
          .origin = get<Origin>(is_merged ? payload - classes_->context_size(id) - sizeof(Origin)
                                          : packet_->bytes.data() + sizeof(PacketHeader)),
          .values = first_numbers(type, payload)};
}

const EventClass& PacketSieve::call_class(uint32_t id, uint32_t function) {
  const EventClass*& known = calls_in_chunk_[uint64_t{function} << 32 | id];
  if (known != nullptr) return *known;
  EventClass named = classes_->type(id);
  named.name = classes_->function(function).name;
  named.fields.erase(named.fields.begin());
  return *(known = &*call_classes_.insert(std::move(named)).first);
}

}  // namespace shmtrace::trace
