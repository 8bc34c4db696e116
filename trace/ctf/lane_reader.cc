// Decodes a stream file's packets and events, and skips what is damaged.
#include "trace/ctf/lane_reader.h"

#include <fcntl.h>

#include <algorithm>
#include <stdexcept>
#include <string_view>

#include <fmt/core.h>
#include "trace/ctf/file.h"
#include "trace/ctf/payload.h"

namespace shmtrace::trace {
namespace {

constexpr size_t kWindowBytes = size_t{64} * 1024;
constexpr size_t kMaxEventBytes = kExtendedHeaderBytes + sizeof(Origin) + kMaxPayloadBytes;

/// The least that a packet of each kind holds.
constexpr std::array<size_t, kLaneKinds> kMinPacketBytes = {kThreadPacketHeaderBytes, sizeof(PacketHeader),
                                                            sizeof(PacketHeader) + kLossContextBytes + 1};

bool is_packet_of(LaneId id, const PacketHeader& header) {
  return header.magic == kPacketMagic && header.kind == id.kind && header.lane == id.index &&
         header.packet_bits == header.content_bits && header.packet_bits % 8 == 0 &&
         header.packet_bits / 8 >= kMinPacketBytes[size_t(id.kind)] && header.begin <= header.end;
}

PacketHeader packet_header_at(const File& file, uint64_t offset) {
  std::array<char, sizeof(PacketHeader)> bytes{};
  file.read_at(offset, bytes.data(), bytes.size());
  return get<PacketHeader>(bytes.data());
}

TraceClasses::Entry entry_for(const EventClass& type, Variant variant) {
  TraceClasses::Entry entry{&type, variant, has_stack(type)};
  if (is_note(type) || type.restated) return entry;
  size_t size = context_size(variant);
  for (const FieldClass& field : type.fields) {
    if (!shm::is_scalar(field.type)) return entry;
    size += shm::unit_size(field.type);
  }
  if (entry.has_stack || (is_call(type.kind) && type.fields.size() != 1)) return entry;
  entry.form = is_call(type.kind) ? TraceClasses::Form::kPlainCall : TraceClasses::Form::kScalars;
  entry.size = uint16_t(size);
  return entry;
}

}  // namespace

// A file that cannot be read is reported by its LaneReader.
uint64_t begin_of_lane(const std::string& path, LaneId id) try {
  const PacketHeader header = packet_header_at(File(path, O_RDONLY), 0);
  return is_packet_of(id, header) ? header.begin : 0;
} catch (const std::runtime_error&) {
  return 0;
}

LaneExtent measure_lane(const std::string& path, LaneId id, LaneExtent known, uint64_t file_size) try {
  const File file(path, O_RDONLY);
  while (known.size + sizeof(PacketHeader) <= file_size) {
    const PacketHeader header = packet_header_at(file, known.size);
    if (!is_packet_of(id, header)) return {file_size, known.end_time};
    if (header.packet_bits / 8 > file_size - known.size) break;
    known = {known.size + header.packet_bits / 8, header.end};
  }
  return known;
} catch (const std::runtime_error&) {
  return {file_size, known.end_time};
}

const Stack& TraceClasses::frames_of(Function& function) const {
  if (!function.frames.empty()) return function.frames;
  if (all->namer == nullptr || function.recorded->build.empty()) return function.frames = {function.recorded};
  for (FunctionInfo& frame : all->namer->name_frames(*function.recorded))
    function.frames.push_back(&*all->functions.insert(std::move(frame)).first);
  return function.frames;
}

void TraceClasses::load(Metadata metadata) {
  for (size_t i = functions.size(); i < metadata.functions.size(); ++i) {
    const FunctionInfo* recorded = &*all->functions.insert(std::move(metadata.functions[i])).first;
    functions.push_back({recorded, recorded});
    if (all->namer != nullptr && !recorded->build.empty())
      functions.back().info = &*all->functions.insert(all->namer->name_function(*recorded)).first;
  }
  for (size_t i = stacks.size(); i < metadata.stacks.size(); ++i) {
    Stack stack;
    for (const uint32_t frame : metadata.stacks[i]) {
      const Stack& frames = frames_of(functions[frame]);
      stack.insert(stack.end(), frames.begin(), frames.end());
    }
    stacks.push_back(&*all->stacks.insert(std::move(stack)).first);
  }
  for (DeclaredClass& declared : metadata.classes) {
    if (declared.id >= by_id.size()) by_id.resize(size_t{declared.id} + 1);
    by_id[declared.id] = entry_for(*all->classes.insert(std::move(declared.type)).first, declared.variant);
  }
}

const EventClass* TraceClasses::name_call(const EventClass& type, uint64_t function) const {
  if (functions[function].info->name.empty()) return nullptr;
  EventClass named = type;
  named.name = functions[function].info->name;
  named.fields.erase(named.fields.begin());
  const EventClass* result = &*all->classes.insert(std::move(named)).first;
  functions[function].named[type.kind == shm::MarkerKind::kExit ? 1 : 0] = {&type, result};
  return result;
}

LaneReader::LaneReader(std::string path, LaneId id, uint64_t size, const TraceClasses& classes,
                       const Recording& recording, std::vector<std::string>& warnings)
    : path_(std::move(path)),
      id_(id),
      size_(size),
      classes_(classes),
      shift_(recording.shift),
      image_mask_(recording.image_mask),
      warnings_(warnings),
      time_(std::min(begin_of_lane(path_, id), ~shift_)) {
  if (id.kind == LaneKind::kLost) record_ = Gap{};
}

bool LaneReader::advance_carefully() {
  quick_end_ = 0;
  while (!stops_.empty()) {
    const Stop& stop = stops_.front();
    stops_ = stops_.subspan(1);
    const bool is_read = read_at(stop.place);
    quick_end_ = 0;
    if (is_read && stop.is_given) return true;
  }
  while (position_ < packet_end_ || open_packet()) {
    if (id_.kind == LaneKind::kLost ? read_gap() : read_event()) return true;
    position_ = packet_end_;
  }
  window_ = std::vector<char>();
  window_begin_ = window_end_ = position_;
  return false;
}

// Places only move forwards, as the window does.
bool LaneReader::read_at(const Place& place) {
  if (place.packet >= packet_end_) {
    position_ = place.packet;
    if (!open_packet()) return false;
  }
  if (place.packet != packet_at_ || place.offset < position_ || place.offset >= packet_end_ ||
      place.time < time_) {
    warn_damaged();
    return false;
  }
  position_ = place.offset;
  time_ = place.time;
  at_first_event_ = false;
  return read_event();
}

bool LaneReader::is_sound(const PacketHeader& header) const {
  return is_packet_of(id_, header) && time_ <= header.begin && header.end <= ~shift_;
}

bool LaneReader::open_packet() {
  const size_t least = kMinPacketBytes[size_t(id_.kind)];
  while (fill(least) >= least && !is_sound(get<PacketHeader>(cursor()))) {
    warn_damaged();
    find_packet();
  }
  if (position_ >= size_) return false;
  const bool has_header = fill(least) >= least;
  if (has_header) packet_ = get<PacketHeader>(cursor());
  if (!has_header || packet_.packet_bits / 8 > size_ - position_) {
    warn(fmt::format("'{}' is cut short in the packet at byte {}; the events after the cut are missing",
                     path_, position_));
    if (!has_header) return false;
  }
  packet_end_ = position_ + std::min(packet_.packet_bits / 8, size_ - position_);
  packet_at_ = position_;
  position_ += sizeof(PacketHeader);
  if (id_.kind == LaneKind::kThread) {
    packet_origin_ = origin_at(cursor());
    position_ += sizeof(Origin);
  }
  at_first_event_ = true;
  return true;
}

/// Moves on to the next magic number, or to where too little is left for a packet.
void LaneReader::find_packet() {
  const std::string_view magic(reinterpret_cast<const char*>(&kPacketMagic), sizeof kPacketMagic);
  ++position_;
  while (true) {
    const size_t available = fill(sizeof(PacketHeader));
    if (available < sizeof(PacketHeader)) return;
    const size_t found = std::string_view(cursor(), available).find(magic);
    position_ += std::min(found, available - magic.size());
    if (found != std::string_view::npos) return;
  }
}

bool LaneReader::read_event() {
  // An event's size is known only once it is decoded, so try again with more until none could be so large.
  for (size_t wanted = kExtendedHeaderBytes;;) {
    const size_t left = packet_end_ - position_;
    const size_t available = std::min(fill(wanted), left);
    if (decode_event(available)) return true;
    if (available == left || available < wanted || available >= kMaxEventBytes) break;
    wanted = 2 * available;
  }
  warn_damaged();
  return false;
}

bool LaneReader::decode_event(size_t available) {
  char* start = cursor();
  const char* end = start + available;
  uint32_t id = 0;
  uint64_t time = at_first_event_ ? packet_.begin : time_;
  const char* after_header = get_event_header(start, end, id, time);
  if (after_header == nullptr || id >= classes_.by_id.size() || classes_.by_id[id].type == nullptr)
    return false;
  if (time < time_ || time > packet_.end || (at_first_event_ && time != packet_.begin)) return false;

  char* payload = start + (after_header - start);
  Origin origin = packet_origin_;
  if (id_.kind == LaneKind::kMerged) {
    if (size_t(end - payload) < sizeof origin) return false;
    origin = origin_at(payload);
    payload += sizeof origin;
  }
  const TraceClasses::Entry& entry = classes_.by_id[id];
  const EventClass* type = entry.type;
  if (size_t(end - payload) < context_size(entry.variant)) return false;
  const int32_t cpu = entry.cpu_at(payload);
  const char* event_end =
      get_payload(payload + context_size(entry.variant), end, *type, entry.variant, values_.data());
  if (event_end == nullptr) return false;
  const shm::FieldValue* values = values_.data();
  const FunctionInfo* function = nullptr;
  const Stack* stack = nullptr;
  if (is_call(type->kind)) {
    type = classes_.named_call(*type, values->bits);
    if (type == nullptr) return false;
    function = classes_.functions[values++->bits].info;
  } else if (entry.has_stack) {
    const uint64_t number = values[type->fields.size() - 1].bits;
    if (number >= classes_.stacks.size()) return false;
    stack = classes_.stacks[number];
  }

  event_at_ = position_;
  position_ += size_t(event_end - start);
  if (position_ == packet_end_ && time != packet_.end) warn_damaged();
  time_ = time;
  at_first_event_ = false;
  std::get<Event>(record_) = {origin, time + shift_, type, {values, type->fields.size()}, function, stack};
  std::get<Event>(record_).cpu = cpu;
  quick_end_ = std::min(packet_end_, window_end_);
  return true;
}

/// False also for the packet that only marks where a gap begins.
bool LaneReader::read_gap() {
  const size_t size = packet_end_ - position_;
  if (size <= kLossContextBytes || size > kLossContextBytes + kMaxCauseBytes + 1 || fill(size) < size ||
      cursor()[size - 1] != '\0' || get<uint64_t>(cursor()) < discarded_) {
    warn_damaged();
    return false;
  }
  const char* context = cursor();
  const uint64_t count = get<uint64_t>(context) - discarded_;
  position_ = packet_end_;
  if (count == 0) return false;
  discarded_ += count;
  time_ = packet_.begin;
  record_ = Gap{origin_at(context + sizeof(uint64_t)), packet_.begin + shift_, packet_.end + shift_, count,
                context + kLossContextBytes};
  return true;
}

/// Returns how many bytes lie at cursor(): fewer than `wanted` only at the end of the file.
size_t LaneReader::fill(size_t wanted) {
  if (position_ + wanted <= window_end_ || (position_ <= window_end_ && window_end_ == size_)) {
    return window_end_ - position_;
  }
  const size_t size = std::min<uint64_t>(std::max(wanted, kWindowBytes), size_ - std::min(size_, position_));
  // A scalar is read as eight bytes.
  window_.resize(std::max(window_.size(), size + sizeof(uint64_t)));
  window_begin_ = window_end_ = position_;
  if (size == 0) return 0;
  try {
    window_end_ += File(path_, O_RDONLY).read_at(position_, window_.data(), size);
  } catch (const std::runtime_error& error) {
    warn(error.what());
  }
  if (window_end_ - position_ < size) {
    warn("'" + path_ + "' shrank while it was read");
    size_ = window_end_;
  }
  return window_end_ - position_;
}

void LaneReader::warn(const std::string& message) {
  if (!warned_) warnings_.push_back(message);
  warned_ = true;
}

void LaneReader::warn_damaged() {
  if (warned_) return;
  warn(fmt::format("'{}' is damaged near byte {}; events may be missing or wrong", path_, position_));
}

}  // namespace shmtrace::trace
