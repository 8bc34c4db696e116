// Follows which of the events so far still matter to a later window, for the seek index.
#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "trace/ctf/shortcut.h"
#include "trace/model/call_tree.h"

namespace shmtrace::trace {

/// It keeps what a Selector's tree and its InForce would keep under any selection, so each thread's apart.
class NeededPlaces {
 public:
  void add(const Event& event, const Place& place);
  void add(const Gap& gap) { tree_.cut(gap); }

  /// About as many as all() gives, or more.
  size_t bound() const { return open_.size() + latest_.size() + locks_.size() + shared_id_events_; }
  /// How many slices were open around the last event.
  size_t depth() const { return tree_.depth(); }
  std::vector<Place> all() const;

 private:
  struct LockEvent {
    int32_t tid;
    bool is_shared;
    Place acquired;
    std::optional<Place> released;
  };
  using LockKey = std::tuple<int32_t, uint32_t, uint64_t>;  ///< The pid, the image and the address.

  using AsyncId = std::tuple<int32_t, uint32_t, std::string_view, uint64_t>;  ///< With the name third.
  struct AsyncEvent {
    Place place;
    bool is_end;
  };

  void add_async(const Event& event, const Place& place);
  void close(const CallTree::Slice& slice);
  void add_lock_event(const Event& event, const Place& place);

  CallTree tree_{
      [this](const CallTree::Slice& slice) { close(slice); }};  ///< A tag is an index into `open_`.
  std::vector<std::optional<Place>> open_;
  std::vector<uint64_t> spare_tags_;
  std::optional<Place> reused_;  ///< The beginning of the span whose id the current event has reused.
  /// For each id that CallTree::is_id_shared(), the events that made it so.
  std::map<AsyncId, std::vector<AsyncEvent>> shared_ids_;
  size_t shared_id_events_ = 0;
  /// Each thread's last value of each counter, and under an empty name its last context switch.
  std::map<std::pair<Origin, std::string_view>, Place> latest_;
  std::multimap<LockKey, LockEvent> locks_;
};

}  // namespace shmtrace::trace
