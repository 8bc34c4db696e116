// Finds out how a span or call ends while the main pass is still at its beginning.
#pragma once

#include <deque>

#include "ctl/print/call_tree.h"
#include "ctl/select/feed.h"

namespace shmtrace::ctl {

/// It reads only as far ahead as it must, and remembers two bits for each beginning on the way.
class Lookahead {
 public:
  Lookahead(Feed& feed, uint64_t min_duration, uint64_t from);

  /// Whether what `begin` begins lasts for `min_duration`, and until `from`. `number` counts all of the
  /// feed's beginnings from 0, and must grow from call to call.
  bool lasts(const collector::Event& begin, uint64_t number);

 private:
  static constexpr uint64_t kPerWord = 64;
  struct Verdicts {
    uint64_t known = 0;
    uint64_t lasts = 0;
  };

  void judge(const CallTree::Stay& stay);

  Feed& feed_;
  uint64_t min_duration_;
  uint64_t from_;
  CallTree tree_;
  uint64_t beginnings_ = 0;
  uint64_t first_word_ = 0;
  std::deque<Verdicts> words_;
};

}  // namespace shmtrace::ctl
