// Counts the events that are no part of a span or call, and follows the values of counters.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>

#include "base/rows.h"
#include "trace/ctf/event.h"

namespace shmtrace::ctl {

class EventCounts {
 public:
  /// A counter that is only context gives its value, but is not counted.
  void add(const trace::Event& event, bool is_context);

  bool empty() const { return rows_.empty(); }
  /// Adds the table of events or that of counters. The most frequent come first, unless `by_name`.
  void write(base::Rows& rows, bool of_counters, bool by_name) const;

 private:
  struct Value {
    shm::FieldType type;
    uint64_t bits;

    long double number() const;
    std::string text() const;
  };
  struct Row {
    uint64_t count = 0;
    std::optional<Value> least;  ///< These two leave out NaN.
    std::optional<Value> greatest;
    std::optional<Value> last;

    void add(Value value);
  };
  using Key = std::pair<bool, std::string>;  ///< Whether it is a counter, and its name.

  std::map<Key, Row> rows_;
  std::unordered_map<const trace::EventClass*, Row*> by_class_;
};

}  // namespace shmtrace::ctl
