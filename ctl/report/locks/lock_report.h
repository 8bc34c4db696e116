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

std::vector<std::pair<Party, uint64_t>> longest_first(const std::map<Party, uint64_t>& parties);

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

  using Holders = std::map<Party, uint64_t>;  ///< How long a wait went on while each held the lock.
  using OnWait =
      std::function<void(trace::Origin waiter, const Key& lock, uint64_t ns, const Holders& holders)>;

  /// `on_wait` is called for each wait for a lock, not a condition, that is seen to end.
  explicit LockReport(const trace::SelectedReader& reader, OnWait on_wait = nullptr)
      : processes(reader), reader_(reader), on_wait_(std::move(on_wait)) {}

  /// For Selection::is_needed: a selected wait may be for a holder that is not selected.
  static bool changes_holders(const trace::EventClass& type) {
    return type.kind == shm::MarkerKind::kEvent && trace::is_of_lock(type);
  }

  void add(const trace::Record& record);
  void finish();

  /// The symbol of a lock that was waited for, or else its address.
  std::string name_of(const Key& lock) const;

  trace::ProcessTable processes;
  std::map<Key, LockFigures> locks;  ///< Those that were waited for.
  uint64_t acquisitions = 0;
  uint64_t lost = 0;

 private:
  struct InUse {
    std::vector<Party> holders;
    std::vector<trace::Origin> waiting;
    uint64_t counted_until = 0;
  };
  struct Wait {
    Key lock;
    const Site* site;
    uint64_t since;
    Holders holders{};  ///< Kept only for `on_wait_`.
  };

  void add_lock_event(const trace::Event& event);
  /// Brings a lock's holders' figures up to `time`, and then applies `change`.
  template <class Change>
  void update(const Key& lock, uint64_t time, Change change);
  /// Returns the wait, if the thread had one.
  std::optional<Wait> end_wait(trace::Origin origin, uint64_t time, bool finished);
  /// Ends the waits and drops the locks of one thread or, with tid 0, of an image.
  void forget(trace::Origin origin, uint64_t time, bool finished);

  const trace::SelectedReader& reader_;
  OnWait on_wait_;
  uint64_t now_ = 0;
  Blame blame_;
  std::map<Key, InUse> in_use_;
  std::map<trace::Origin, Wait> waits_;
};

}  // namespace shmtrace::ctl
