// Writes the events that shmtrace itself adds to a trace, which docs/recording.md lists.
#pragma once

#include <optional>

#include "shm/view/catalogue.h"
#include "shm/view/segment_file.h"
#include "trace/ctf/trace_writer.h"

namespace shmtrace::collector {

enum class ModuleNote : uint8_t { kDump, kLoad, kUnload };

/// Writes to a run that the caller has begun.
/// A function, a probe or a USDT site that the user chose, but that some process runs without a patch.
struct Unpatched {
  std::string name;
  std::string_view reason;
};

class Notes {
 public:
  explicit Notes(trace::TraceWriter& writer) : writer_(writer) {}

  void process_start(uint64_t time, const shm::SegmentFile& file);
  void process_exec(uint64_t time);
  /// `wait_status` is as waitpid gives it, where that is known.
  void process_end(uint64_t time, std::optional<int> wait_status);
  void thread_name(uint64_t time, std::string_view name);
  void statedump_start(uint64_t time);
  void statedump_end(uint64_t time);
  void module(uint64_t time, ModuleNote note, const shm::Module& module);
  void frees_missed(uint64_t time);
  void filtered(uint64_t time, std::string_view marker);
  void fibers(uint64_t time);
  void unpatched(uint64_t time, const Unpatched& place);
  void profiling(uint64_t time, uint64_t rate_hz, bool includes_kernel, std::string_view off_cpu);
  void state_overflow(uint64_t time, uint64_t count);
  void stall(uint64_t begin, uint64_t end);

 private:
  struct Field {
    const char* name;
    shm::FieldType type;
    shm::FieldValue value;
  };
  void write(uint64_t time, const char* name, std::initializer_list<Field> fields);

  trace::TraceWriter& writer_;
};

}  // namespace shmtrace::collector
