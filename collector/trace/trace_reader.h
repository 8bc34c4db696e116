// Reads shmtrace traces back, in time order.
#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "collector/trace/event.h"
#include "collector/trace/metadata.h"

namespace shmtrace::collector {

/// A gap comes at the time of its beginning.
using Record = std::variant<Event, Gap>;

/// Holds no descriptor between calls, and a small buffer for each lane that spans the current time. Of a
/// trace that is still being written, it reads what was there when it was opened.
class TraceReader {
 public:
  /// Each directory is a trace, a rotated trace or a chunk. Throws if one is not. One given twice is read
  /// once.
  explicit TraceReader(const std::vector<std::string>& directories);
  TraceReader(const TraceReader&) = delete;
  TraceReader& operator=(const TraceReader&) = delete;
  ~TraceReader();

  /// Null at the end. The record and its values last until the next call. Its class lasts as long as the
  /// reader, and equal classes have one address.
  const Record* next();

  /// Of the trace that the current record came from; with none, of the first.
  const TraceInfo& info() const;

  /// What was skipped so far because it is damaged. Complete once next() has returned null.
  const std::vector<std::string>& warnings() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace shmtrace::collector
