// Finds the longest instances of spans or calls, with where the time of each went.
#pragma once

#include <map>
#include <tuple>

#include "ctl/report/locks/lock_report.h"
#include "ctl/report/slowest/legs.h"
#include "ctl/report/slowest/sampled_sites.h"
#include "ctl/report/unpaired_spans.h"
#include "trace/model/call_tree.h"
#include "trace/model/cpu_clock.h"
#include "trace/query/criteria.h"

namespace shmtrace::ctl {

/// What happened inside one span or call.
struct Contents {
  /// The slices of one name that were directly inside it. Stalls and waits for locks are not among them.
  struct Child {
    uint32_t subject = 0;
    uint64_t calls = 0;
    uint64_t total_ns = 0;
  };
  struct LockWaits {
    uint64_t waits = 0;
    uint64_t wait_ns = 0;
    LockReport::Holders holders;
  };

  std::vector<Child> children;
  uint64_t stall_ns = 0;  ///< At any depth, as are `locks` and the samples.
  std::map<LockReport::Key, LockWaits> locks;
  SampledStacks ran;
  SampledStacks slept;
  std::vector<Leg> legs;    ///< Of an async span.
  bool is_clipped = false;  ///< It reaches beyond --from or --to.
};

struct Instance : Contents {
  trace::CallTree::Slice slice;  ///< Without its `beginning`.
  trace::EventCopy beginning;    ///< A null `type` stands for no event, here and in `ending`.
  trace::EventCopy ending;
  bool has_end = false;              ///< Also for a call, which keeps no `ending`.
  std::optional<trace::OffCpu> off;  ///< If its thread's context switches are known.

  uint64_t duration() const { return slice.end - slice.begin; }
};

/// It reads once. Memory grows with the instances that are kept and those that are open, not with the events.
class SlowestReport {
 public:
  /// What the reader must give: everything that may be inside an instance or explain one. The rest of
  /// `selection` is applied here, to the instances alone.
  static trace::Selection to_read(trace::Selection selection);

  SlowestReport(const trace::SelectedReader& reader, const trace::Selection& selection, size_t count);

  void add(const trace::Record& record);
  void finish();

  const trace::CallTree::Subject& subject(uint32_t number) const { return tree_.subject(number); }
  void warn_of_unpaired() const { unpaired_.warn(tree_); }
  std::vector<std::string> misses() const { return criteria_.misses(); }

  std::vector<Instance> instances;  ///< Slowest first. Until finish(), a heap with the fastest on top.
  LockReport locks;
  bool has_locks = false;    ///< Whether the trace has any event of a lock.
  bool has_samples = false;  ///< Whether it was recorded with --profile.
  uint64_t lost = 0;
  uint64_t lost_samples = 0;

 private:
  using ThreadKey = std::tuple<uint32_t, int32_t, int32_t>;  ///< The recording, the pid and the tid.
  /// An open slice that may turn out to be among the slowest.
  struct Candidate : Contents {
    trace::OffCpu off_at_begin;
    bool is_judged_by_end = false;
  };

  void add_switch(const trace::Event& event);
  void add_sample(const trace::Event& event);
  /// Null if the event's thread has had no context switch.
  const trace::CpuClock* clock_of(const trace::Event& event) const;
  bool may_rank(const trace::EventClass& type);
  void begin(const trace::Event& event);
  /// `ending` is null if the end was not seen.
  void end(const trace::CallTree::Slice& slice, const trace::Event* ending);
  void end_unseen(trace::CallTree::Slice slice);
  void add_to_parents(const trace::CallTree::Slice& slice, const trace::Event* ending);
  void rank(const trace::CallTree::Slice& slice, const trace::Event* ending, const Candidate& candidate);
  void add_wait(trace::Origin waiter, const LockReport::Key& lock, uint64_t ns,
                const LockReport::Holders& holders);

  const trace::SelectedReader& reader_;
  trace::Criteria criteria_;
  size_t count_;
  uint64_t min_duration_;
  bool has_patterns_;
  bool has_spans_ = false;
  uint64_t now_ = 0;
  uint64_t silent_parent_ =
      0;  ///< The tag around the latest slice with no end, which has taken their last stretch.
  /// A slice's tag is one more than the index of its candidate, or 0 if it has none.
  trace::CallTree tree_{[this](const trace::CallTree::Slice& slice) { end_unseen(slice); }};
  Legs legs_{tree_};
  UnpairedSpans unpaired_;
  std::vector<Candidate> candidates_;
  std::vector<uint64_t> spare_tags_;
  std::map<ThreadKey, trace::CpuClock> clocks_;
  /// A sample has no image. These are the ones in which candidates last began, by recording and pid.
  std::map<std::pair<uint32_t, int32_t>, uint32_t> images_;
  trace::ImageKey last_image_;
};

}  // namespace shmtrace::ctl
