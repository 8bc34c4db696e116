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
  uint64_t unknown_holder_ns = 0;     ///< Waited for a holder whose acquisition is not in the trace.
  /// Waited with no known holder. The lock's next event tells whether it was free or had an unknown one.
  uint64_t undecided_ns = 0;
  bool was_released = false;  ///< Its last event was a release.

  /// Waited while the lock was free, as for the waiter to wake up: all that no holder accounts for.
  uint64_t handover_ns() const;
};

struct HoldTimes {
  uint64_t holds = 0;
  uint64_t hold_ns = 0;
  uint64_t max_ns = 0;

  void add(const HoldTimes& more);
};
/// One lock's holds, by where it was taken.
using Holds = std::map<const Site*, HoldTimes>;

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

  /// The symbol of a lock, which only a wait records, or else its address.
  std::string name_of(const Key& lock) const;

  trace::ProcessTable processes;
  std::map<Key, LockFigures> locks;  ///< Those that were waited for.
  /// Set it before add() to fill `holds`. Once that has kMaxHeldLocks, it takes only locks that have been
  /// waited for.
  bool times_holds = false;
  static constexpr size_t kMaxHeldLocks = 200'000;
  std::map<Key, Holds> holds;
  uint64_t untimed_holds = 0;  ///< Those for which there was no room.
  uint64_t acquisitions = 0;
  uint64_t lost = 0;

 private:
  struct Holder {
    Party party;
    uint64_t since;
    bool is_timed;  ///< It is selected, and the outermost of its thread's holds of the lock.
  };
  struct InUse {
    std::vector<Holder> holders;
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
  void acquire(const Key& lock, const trace::Event& event);
  void release(const Key& lock, const trace::Event& event);
  /// Ends the holds that `has_ended` accepts.
  template <class HasEnded>
  void end_holds(const Key& lock, InUse& use, uint64_t time, HasEnded has_ended);
  void count_hold(const Key& lock, const Holder& holder, uint64_t end);
  /// Settles LockFigures::undecided_ns.
  static void decide(LockFigures& lock, bool was_free);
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
