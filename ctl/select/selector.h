// Applies a Selection to a feed's records.
#pragma once

#include <list>
#include <map>

#include "ctl/select/criteria.h"
#include "ctl/select/lookahead.h"

namespace shmtrace::ctl {

class Selector {
 public:
  Selector(const Selection& selection, Feed& feed, bool clip);

  const collector::Record* next();
  bool is_context() const { return is_context_; }
  /// Of the current record.
  uint32_t recording() const { return recording_; }
  /// What was asked for and not met, as messages.
  std::vector<std::string> misses() const;

 private:
  /// An event that owns its values.
  struct Copy {
    Copy(const collector::Event& original, bool is_context, uint32_t recording);
    Copy(Copy&&) = default;

    collector::Event event;
    std::vector<shm::FieldValue> values;
    std::vector<char> bytes;
    bool is_context;
    uint32_t recording;
  };
  enum class Phase : uint8_t { kBefore, kWithin, kAfter };

  bool takes(const collector::Record& record);
  bool takes(const collector::Gap& gap);
  bool takes(const collector::Event& event);
  bool takes_begin(const collector::Event& begin, uint64_t number, bool passes);
  bool takes_end(const collector::Event& end, const CallTree::Stay& stay);
  void note_end(const CallTree::Stay& stay);
  void advance_to(uint64_t time);
  void end_at_edge(const CallTree::Stay& stay);

  Criteria criteria_;
  Feed& feed_;
  bool clip_;
  uint64_t from_;
  uint64_t to_;
  uint64_t min_duration_;
  bool waits_for_ends_;  ///< To learn durations, since a live trace cannot be read ahead.
  Lookahead lookahead_;
  CallTree tree_;  ///< A tag is twice the beginning's number, plus one if it is kept.
  uint64_t beginnings_ = 0;
  uint64_t open_ = 0;  ///< Kept, and not yet ended.
  Phase phase_ = Phase::kBefore;
  bool reached_window_ = false;
  bool ending_at_edge_ = false;

  std::map<uint64_t, Copy> held_;  ///< By tag: beginnings that are kept, but not yet given out.
  std::list<Copy> queue_;          ///< Comes before `waiting_`.
  const collector::Record* waiting_ = nullptr;
  bool waiting_is_context_ = false;
  std::list<Copy> given_;
  collector::Record record_;
  bool is_context_ = false;
  uint32_t recording_ = 0;
};

}  // namespace shmtrace::ctl
