// Puts the preloads' events in a trace: a call stack as its number there, and a contended lock with its name.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "collector/drain/heartbeat.h"
#include "trace/ctf/trace_writer.h"
#include "trace/symbols/process_symbols.h"

namespace shmtrace::collector {

/// Readers keep all stacks in memory. So once a trace or a chunk has this many, new ones keep only their
/// innermost frames.
inline constexpr size_t kMaxWholeStacks = 250'000;
inline constexpr size_t kShortStack = 8;

/// A cache from arrays of return addresses to their stacks' numbers in the trace.
class StackIds {
 public:
  const uint32_t* find(std::string_view addresses) const {
    const auto found = ids_.find(addresses);
    return found != ids_.end() ? &found->second : nullptr;
  }
  void add(std::string_view addresses, uint32_t id);
  void clear() { ids_.clear(); }

 private:
  struct Hash {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
    size_t operator()(std::string_view addresses) const;
  };

  std::unordered_map<std::string, uint32_t, Hash, std::equal_to<>> ids_;
};

class StackWriter {
 public:
  StackWriter(trace::ProcessSymbols& symbols, trace::TraceWriter& writer, Heartbeat* heartbeat)
      : symbols_(symbols), writer_(writer), heartbeat_(heartbeat) {}

  /// Whether events of this class end in a call stack, and so must be written here.
  static bool takes(const trace::EventClass& type) {
    return trace::has_stack(type, shm::array_of(shm::FieldType::kPointer));
  }
  /// Whether events of this class also get a field with the lock's name.
  static bool names_lock(const trace::EventClass& type);
  static trace::EventClass class_in_trace(trace::EventClass type);

  /// Clears the caches. Call when the modules have changed, or a new chunk has begun.
  void forget();
  const StackIds& ids() const { return ids_; }
  /// The time of the first allocation that was written, or 0.
  uint64_t first_allocation_ns() const { return first_allocation_ns_; }

  /// Writes to the current run.
  void write(const trace::Event& event, trace::TraceWriter::ClassId id);

 private:
  uint32_t id_of(std::string_view addresses, uint64_t time);

  trace::ProcessSymbols& symbols_;
  trace::TraceWriter& writer_;
  Heartbeat* heartbeat_;
  StackIds ids_;
  uint64_t first_allocation_ns_ = 0;
  std::unordered_map<uint64_t, std::vector<uint32_t>> frames_;  // By return address.
};

}  // namespace shmtrace::collector
