// Puts one process's function entries and exits in a trace, by name, and serves its filter.
#pragma once

#include <optional>
#include <unordered_map>

#include "collector/drain/heartbeat.h"
#include "trace/ctf/trace_writer.h"
#include "trace/symbols/function_patterns.h"
#include "trace/symbols/process_symbols.h"

namespace shmtrace::collector {

/// A two-way cache from function addresses to their numbers in the trace. A CallWord that has flags never
/// hits, and so takes the slow path.
class FunctionIds {
 public:
  const uint32_t* find(uint64_t address) const {
    const Entry* pair = entries_[index_of(address)];
    if (pair[0].address == address) [[likely]]
      return &pair[0].id;
    return pair[1].address == address ? &pair[1].id : nullptr;
  }
  void add(uint64_t address, uint32_t id) {
    Entry* pair = entries_[index_of(address)];
    if (pair[0].address != address) pair[1] = std::exchange(pair[0], {address, id});
  }

 private:
  static constexpr unsigned kIndexBits = 11;
  struct Entry {
    uint64_t address = shm::CallWord::kAddress;
    uint32_t id = 0;
  };
  static size_t index_of(uint64_t word) { return shm::hash_index(word, kIndexBits); }

  Entry entries_[size_t{1} << kIndexBits][2];
};

/// Returns the name of the field that marks an entry as inherited or an exit as guessed; null for an ordinary
/// one.
const char* mark_of(shm::MarkerKind kind, shm::CallWord word);

class CallWriter {
 public:
  /// `patterns` is null unless the caller is the collector that sends the session's function tables.
  CallWriter(const shm::SegmentFile& file, unsigned ring, trace::ProcessSymbols& symbols,
             trace::TraceWriter& writer, trace::FunctionPatterns* patterns, Heartbeat* heartbeat)
      : file_(file),
        ring_(ring),
        symbols_(symbols),
        writer_(writer),
        patterns_(patterns),
        heartbeat_(heartbeat) {}

  /// Call when a module has been loaded or unloaded.
  void forget_addresses();
  /// A new chunk has begun, which numbers its functions afresh.
  void forget_ids();
  /// Sends the process the table that it has asked for, if any.
  void serve();

  /// The class whose payload is a function's number and nothing else.
  trace::TraceWriter::ClassId plain_class(shm::MarkerKind kind) { return class_for(kind, nullptr); }
  /// Null until a call has been written.
  const FunctionIds* ids() const { return ids_.get(); }
  /// Writes to the current run. False if the event turned out to be filtered.
  bool write(const trace::Event& event);
  /// Call after a thread has lost events, since its open calls are then unknown.
  void forget(int32_t tid) { unjudged_.erase(tid); }

  std::vector<std::string> take_warnings() { return symbols_.take_warnings(); }

 private:
  struct Unjudged {
    uint64_t address;
    uint32_t level_inside;
    bool shown;
  };

  trace::TraceWriter::ClassId class_for(shm::MarkerKind kind, const char* mark);
  uint32_t id_of(uint64_t address, uint64_t time);
  bool passes(const trace::Event& event, shm::CallWord word);

  const shm::SegmentFile& file_;
  unsigned ring_;
  trace::ProcessSymbols& symbols_;
  trace::TraceWriter& writer_;
  trace::FunctionPatterns* patterns_;
  Heartbeat* heartbeat_;
  std::optional<trace::TraceWriter::ClassId> classes_[2][2];
  std::unique_ptr<FunctionIds> ids_;
  std::map<std::pair<const trace::ModuleSymbols*, uint64_t>, uint32_t> by_place_;
  std::unordered_map<uint64_t, uint32_t> by_address_;
  std::unordered_map<int32_t, std::vector<Unjudged>> unjudged_;
  std::vector<uint32_t> files_served_;
  bool can_serve_ = true;
};

}  // namespace shmtrace::collector
