// Adds up the time that threads waited for each lock, and attributes it to the threads that held the lock.
#pragma once

#include <map>
#include <vector>

#include "ctl/report/blame.h"
#include "trace/model/process_table.h"
#include "trace/query/selected_reader.h"

namespace shmtrace::ctl {

/// A thread, at the place where it asked for a lock.
using Party = std::pair<int32_t, const Site*>;

struct LockFigures {
  std::string name;  ///< Empty if it has no symbol.
  bool is_condition = false;
  uint64_t waits = 0;
  uint64_t unfinished = 0;  ///< Waits that were still going on when the process or the trace ended.
  uint64_t wait_ns = 0;
  uint64_t max_ns = 0;
  std::map<Party, uint64_t> waiters;  ///< How long each waited.
  std::map<Party, uint64_t> holders;  ///< How long others waited while each held it.
};

class LockReport {
 public:
  using Key = std::pair<trace::ImageKey, uint64_t>;  ///< A lock's address in a process.

  explicit LockReport(const trace::SelectedReader& reader) : processes(reader), reader_(reader) {}

  void add(const trace::Record& record);
  void finish();

  trace::ProcessTable processes;
  std::map<Key, LockFigures> locks;  ///< Those that were waited for.
  uint64_t acquisitions = 0;
  uint64_t lost = 0;

 private:
  struct InUse {
    std::vector<Party> holders;
    uint64_t waiting = 0;
    uint64_t counted_until = 0;
  };
  struct Wait {
    Key lock;
    const Site* site;
    uint64_t since;
  };

  void add_lock_event(const trace::Event& event);
  /// Brings a lock's holders' figures up to `time`, and then applies `change`.
  template <class Change>
  void update(const Key& lock, uint64_t time, Change change);
  void end_wait(trace::Origin origin, uint64_t time, bool finished);
  /// Ends the waits and drops the locks of one thread or, with tid 0, of an image.
  void forget(trace::Origin origin, uint64_t time, bool finished);

  const trace::SelectedReader& reader_;
  uint64_t now_ = 0;
  Blame blame_;
  std::map<Key, InUse> in_use_;
  std::map<trace::Origin, Wait> waits_;
};

}  // namespace shmtrace::ctl
