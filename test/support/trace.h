// A trace as babeltrace2 reads it.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

#include "test/support/value.h"

namespace shmtrace::test {

/// Fields are parsed when asked for, so that millions of events stay cheap. babeltrace2 prints six digits of
/// a float, a bool as an integer and bytes as an array; an enumeration is read as its number.
struct TraceEvent {
  uint64_t time = 0;  ///< CLOCK_MONOTONIC nanoseconds.
  std::string name;
  int32_t pid = 0;  ///< These three come from the packet's context or the event's; 0 if in neither.
  int32_t tid = 0;
  uint32_t image = 0;
  std::string scopes;  ///< babeltrace2's text for the contexts and the fields.

  Value fields() const;   ///< An object, in the trace's order.
  Value context() const;  ///< An object with the members of all its contexts.
  Value field(std::string_view field_name) const;
  bool has_field(std::string_view field_name) const { return fields().has(field_name); }
  bool has_context(std::string_view member) const { return context().has(member); }
  int64_t integer(std::string_view field_name) const { return field(field_name).integer(); }
  double number(std::string_view field_name) const { return field(field_name).number(); }
  std::string string(std::string_view field_name) const { return field(field_name).string(); }
};
using TraceEvents = std::vector<TraceEvent>;

std::ostream& operator<<(std::ostream& stream, const TraceEvent& event);

/// One of babeltrace2's "discarded" warnings.
struct Loss {
  uint64_t count = 0;
  uint64_t begin = 0;
  uint64_t end = 0;
};

struct Trace {
  TraceEvents events;  ///< In time order.
  std::vector<Loss> losses;
  uint64_t lost = 0;  ///< The sum of `losses`.

  /// `name` may end in `*` here and below.
  TraceEvents named(std::string_view name) const;
  size_t count(std::string_view name) const;
  /// Throws unless there is exactly one.
  TraceEvent only(std::string_view name) const;
  /// The events' names in order, but for shmtrace's own `shmtrace:*`.
  std::vector<std::string> names() const;
  Numbers values(std::string_view name, std::string_view field) const;
  std::vector<std::string> strings(std::string_view name, std::string_view field) const;
};

/// Throws if babeltrace2 fails, or says anything on standard error but exact counts of discarded events.
Trace read_trace(const std::string& directory);

Numbers values(const TraceEvents& events, std::string_view field);
TraceEvents of_process(const TraceEvents& events, int32_t pid);
TraceEvents of_thread(const TraceEvents& events, int32_t tid);

/// `count` integers from `first` up.
Numbers iota(size_t count, int64_t first = 0);
Numbers sorted(Numbers numbers);

}  // namespace shmtrace::test
