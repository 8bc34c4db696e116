// Reads one stream file, trusting nothing in it.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "trace/ctf/format.h"
#include "trace/ctf/layout.h"
#include "trace/ctf/metadata.h"
#include "trace/ctf/namer.h"
#include "trace/ctf/record.h"
#include "trace/ctf/shortcut.h"

namespace shmtrace::trace {

/// The classes, functions and stacks that events point to, each stored once. It outlives the chunks.
struct Definitions {
  std::set<EventClass> classes;
  std::set<FunctionInfo> functions;
  std::set<Stack> stacks;
  std::shared_ptr<Namer> namer;  ///< May be null.
};

/// One run of a collector: a trace, with all its chunks.
struct Recording {
  TraceInfo info;
  uint64_t shift = 0;       ///< From its clock to the common one.
  uint32_t image_mask = 0;  ///< Keeps its processes apart from those of other recordings.
  std::string directory{};  ///< The first that was found of it.
};

/// What the lanes of one directory share.
struct TraceClasses {
  /// Takes the first `metadata` of the directory, or a later one.
  void load(Metadata metadata);

  /// Most events have a form that needs no parsing.
  enum class Form : uint8_t { kOther, kPlainCall, kScalars };
  struct Entry {
    const EventClass* type = nullptr;
    Variant variant = 0;
    bool has_stack = false;
    Form form = Form::kOther;
    uint16_t size = 0;  ///< Of the context and the fields, unless the form is kOther.

    int32_t cpu_at(const char* context) const {
      return (variant & kHasCpu) != 0 ? get<CpuNumber>(context) : -1;
    }
  };
  std::vector<Entry> by_id;

  /// The class, with a function's name, for an entry or an exit of class `type`. Null if there is no such
  /// function.
  [[gnu::always_inline]] const EventClass* named_call(const EventClass& type, uint64_t function) const {
    if (function >= functions.size()) return nullptr;
    const Function::Named& named = functions[function].named[type.kind == shm::MarkerKind::kExit ? 1 : 0];
    return named.plain == &type ? named.type : name_call(type, function);
  }
  const EventClass* name_call(const EventClass& type, uint64_t function) const;

  struct Function {
    struct Named {
      const EventClass* plain = nullptr;
      const EventClass* type = nullptr;
    };
    const FunctionInfo* info = nullptr;
    const FunctionInfo* recorded = nullptr;  ///< As `metadata` has it, before a Namer has added to it.
    Stack frames{};                          ///< What it stands for in a stack. Empty until a stack has it.
    mutable std::array<Named, 2> named{};
  };
  const Stack& frames_of(Function& function) const;
  std::vector<Function> functions;
  std::vector<const Stack*> stacks;
  Definitions* all = nullptr;
};

/// How much of a lane is there to be read.
struct LaneExtent {
  uint64_t size = 0;
  uint64_t end_time = 0;
};

/// A time that no record of the lane precedes.
uint64_t begin_of_lane(const std::string& path, LaneId id);
/// Goes on from `known` over the whole packets within `file_size`, reading only their headers.
LaneExtent measure_lane(const std::string& path, LaneId id, LaneExtent known, uint64_t file_size);

class LaneReader {
 public:
  /// Reads no further than `size`. Adds at most one of `warnings`.
  LaneReader(std::string path, LaneId id, uint64_t size, const TraceClasses& classes,
             const Recording& recording, std::vector<std::string>& warnings);

  /// Moves to the next sound record. False at the end.
  bool advance() { return advance_quickly() || advance_carefully(); }
  /// The same, but false unless the record is a plain event: not a gap, a note or a restated event.
  bool advance_quickly() {
    auto* event = std::get_if<Event>(&record_);
    return event != nullptr && advance_into(*event, values_.data(), UINT64_MAX);
  }
  /// The same for an event whose time is less than `before`. It goes to the caller's memory, not to record().
  bool advance_into(Event& event, shm::FieldValue* values, uint64_t before);
  /// The file has more whole packets.
  void grow(uint64_t size) { size_ = size; }

  /// Null before the first advance(), and at the end.
  const Record* record() const { return window_.empty() ? nullptr : &record_; }

  /// The time of the record, on the common clock. Without one, a time that no further record precedes.
  uint64_t time() const { return time_ + shift_; }
  uint64_t position() const { return position_; }
  /// Of the current event, but for its `part`.
  Place place() const { return {0, uint32_t(id_.kind), id_.index, packet_at_, event_at_, time_}; }
  /// Call it before the first advance(). The stops must outlive the reader.
  void skip_by(std::span<const Stop> stops) { stops_ = stops; }

 private:
  bool advance_carefully();
  Origin origin_at(const char* bytes) const {
    auto origin = get<Origin>(bytes);
    origin.image ^= image_mask_;
    return origin;
  }
  bool is_sound(const PacketHeader& header) const;
  bool open_packet();
  bool read_at(const Place& place);
  void find_packet();
  bool read_event();
  bool decode_event(size_t available);
  bool read_gap();

  size_t fill(size_t wanted);
  char* cursor() { return window_.data() + (position_ - window_begin_); }
  void warn(const std::string& message);
  void warn_damaged();

  std::string path_;
  LaneId id_;
  uint64_t size_;
  const TraceClasses& classes_;
  uint64_t shift_;
  uint32_t image_mask_;
  std::vector<std::string>& warnings_;
  bool warned_ = false;

  std::vector<char> window_;  ///< The file from window_begin_ to window_end_.
  uint64_t window_begin_ = 0;
  uint64_t window_end_ = 0;
  uint64_t position_ = 0;
  uint64_t quick_end_ = 0;  ///< Up to here, the window holds the rest of a packet that has been begun.

  PacketHeader packet_;
  uint64_t packet_at_ = 0;
  uint64_t event_at_ = 0;
  std::span<const Stop> stops_;  ///< Those that are still to come.
  uint64_t packet_end_ = 0;
  bool at_first_event_ = false;
  Origin packet_origin_;
  uint64_t time_ = 0;
  uint64_t discarded_ = 0;

  Record record_;
  std::array<shm::FieldValue, shm::kMaxFields> values_;
};

/// The fast path: decodes an event of a simple form from the middle of a packet. It leaves all else to the
/// slow path.
[[gnu::always_inline]] inline bool LaneReader::advance_into(Event& event, shm::FieldValue* values,
                                                            uint64_t before) {
  if (position_ + kExtendedHeaderBytes >= quick_end_) return false;
  const char* start = cursor();
  uint32_t id = 0;
  uint64_t time = time_;
  const char* payload = get_event_header(start, start + kExtendedHeaderBytes, id, time);
  if (id >= classes_.by_id.size() || time < time_ || time > packet_.end || time + shift_ >= before)
    return false;
  const TraceClasses::Entry& entry = classes_.by_id[id];
  const bool is_merged = id_.kind == LaneKind::kMerged;
  if (is_merged) payload += sizeof(Origin);
  const uint64_t next = position_ + uint64_t(payload - start) + entry.size;
  if (entry.form == TraceClasses::Form::kOther || next >= quick_end_) return false;

  if (entry.form == TraceClasses::Form::kPlainCall) {
    const auto number = get<uint32_t>(payload + context_size(entry.variant));
    const EventClass* type = classes_.named_call(*entry.type, number);
    if (type == nullptr) return false;
    event.type = type;
    event.values = {};
    event.function = classes_.functions[number].info;
  } else {
    shm::FieldValue* value = values;
    const char* at = payload + context_size(entry.variant);
    for (const FieldClass& field : entry.type->fields) {
      *value++ = {.bits = shm::extend_scalar(field.type, get<uint64_t>(at))};
      at += shm::unit_size(field.type);
    }
    event.type = entry.type;
    event.values = {values, value};
    event.function = nullptr;
  }
  event.stack = nullptr;
  event.cpu = entry.cpu_at(payload);
  event.origin = is_merged ? origin_at(payload - sizeof(Origin)) : packet_origin_;
  event.time = time + shift_;
  time_ = time;
  event_at_ = position_;
  position_ = next;
  return true;
}

}  // namespace shmtrace::trace
