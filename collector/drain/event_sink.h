// Where a RingDecoder sends what it finds.
#pragma once

#include "collector/drain/record_types.h"
#include "shm/ring.h"
#include "trace/ctf/event_ranges.h"
#include "trace/ctf/trace_writer.h"

namespace shmtrace::collector {

struct Loss {
  trace::Origin origin;
  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t count = 0;
  shm::LossCause cause{};
  uint32_t writer = trace::EventRange::kNoWriter;
  uint64_t first = 0;  ///< The number of the first lost event.

  trace::Gap gap() const { return {origin, begin, std::max(begin, end), count, shm::name_of(cause)}; }
};

class EventSink {
 public:
  virtual ~EventSink() = default;

  /// Starts a run: consecutive events of one thread, which take at most `bytes` of a sub-buffer.
  virtual void begin_run(trace::Origin /*origin*/, size_t /*bytes*/) {}
  /// Follows begin_run(), with the number of the run's first event. True if no event of the run may bypass
  /// on_event().
  virtual bool number_run(trace::Origin /*origin*/, uint32_t /*writer*/, uint64_t /*first*/) { return false; }
  virtual void end_run() {}
  /// Called inside a run, before its events.
  virtual void on_thread_name(trace::Origin /*origin*/, uint64_t /*time*/, std::string_view /*name*/) {}
  /// If the sink calls type.bypass(), later events of that type go straight to its direct_writer(), or
  /// nowhere if it has none.
  virtual void on_event(const trace::Event& event, RecordType& type, uint64_t ticks) = 0;
  virtual void on_loss(const Loss& loss) = 0;
  /// Between runs. The thread waited for a tool.
  virtual void on_stall(trace::Origin /*origin*/, uint64_t /*begin*/, uint64_t /*end*/) {}

  virtual trace::TraceWriter* direct_writer() { return nullptr; }
  virtual void count_direct(uint64_t /*events*/, uint64_t /*after*/, uint64_t /*last_time*/) {}
};

}  // namespace shmtrace::collector
