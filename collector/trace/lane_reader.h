// Reads one stream file, trusting nothing in it.
#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "collector/trace/format.h"
#include "collector/trace/layout.h"
#include "collector/trace/metadata.h"
#include "collector/trace/trace_reader.h"

namespace shmtrace::collector {

/// What the lanes of one directory share.
struct TraceClasses {
  struct Entry {
    const EventClass* type = nullptr;
    Variant variant = 0;
    bool has_stack = false;
  };
  TraceInfo info;
  std::vector<Entry> by_id;

  /// The class, with a function's name, for an entry or an exit of class `type`. Null if there is no such
  /// function.
  const EventClass* named_call(const EventClass& type, uint64_t function) const {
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
    FunctionInfo info;
    mutable std::array<Named, 2> named{};
  };
  std::vector<Function> functions;
  std::vector<Stack> stacks;
  std::set<EventClass>* all = nullptr;
};

class LaneReader {
 public:
  /// Reads no further than `size`. Adds at most one of `warnings`.
  LaneReader(std::string path, LaneId id, uint64_t size, const TraceClasses& classes,
             std::vector<std::string>& warnings);

  /// Moves to the next sound record. False at the end.
  bool advance();

  /// Null before the first advance().
  const Record* record() const { return window_.empty() ? nullptr : &record_; }

  /// The record's time. Before the first advance(), a time that no record precedes.
  uint64_t time() const { return time_; }

  const TraceInfo& info() const { return classes_.info; }

 private:
  bool is_sound(const PacketHeader& header) const;
  bool open_packet();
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
  std::vector<std::string>& warnings_;
  bool warned_ = false;

  std::vector<char> window_;  ///< The file from window_begin_ to window_end_.
  uint64_t window_begin_ = 0;
  uint64_t window_end_ = 0;
  uint64_t position_ = 0;

  PacketHeader packet_;
  uint64_t packet_end_ = 0;
  bool at_first_event_ = false;
  Origin packet_origin_;
  uint64_t time_ = 0;
  uint64_t discarded_ = 0;

  Record record_;
  std::array<shm::FieldValue, shm::kMaxFields> values_;
};

}  // namespace shmtrace::collector
