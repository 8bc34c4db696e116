// Runs the second pass that judges slices by their ends.
#include "trace/query/lookahead.h"

#include <algorithm>

namespace shmtrace::trace {

Lookahead::Lookahead(const Selection& selection, Feed& feed, uint64_t from)
    : criteria_(selection),
      feed_(feed),
      min_duration_(selection.min_duration),
      from_(from),
      tree_([this](const CallTree::Slice& slice) { judge(slice, false); }) {}

void Lookahead::judge(const CallTree::Slice& slice, bool end_passes) {
  if (slice.tag / kPerWord < first_word_) return;
  const size_t index = slice.tag / kPerWord - first_word_;
  if (index >= words_.size()) words_.resize(index + 1);
  const uint64_t bit = uint64_t{1} << slice.tag % kPerWord;
  words_[index].known |= bit;
  if (now_ - slice.begin >= min_duration_ && now_ >= from_) words_[index].lasts |= bit;
  if (end_passes) words_[index].end_passes |= bit;
}

void Lookahead::add(const Event& event) {
  const shm::MarkerKind kind = event.type->kind;
  now_ = std::max(now_, event.time);
  if (const CallTree::Slice* slice = tree_.add(event, beginnings_))
    judge(*slice,
          kind == shm::MarkerKind::kEnd && criteria_.passes_filter(event, criteria_.verdict(*event.type)));
  if (is_begin(kind)) ++beginnings_;
  if (kind == shm::MarkerKind::kEvent) criteria_.learn(event);
}

bool Lookahead::keeps(const Event& begin, uint64_t number, bool by_end) {
  for (; first_word_ < number / kPerWord && !words_.empty(); ++first_word_) words_.pop_front();
  first_word_ = number / kPerWord;
  if (words_.empty()) words_.emplace_back();
  const Verdicts& word = words_.front();
  const uint64_t bit = uint64_t{1} << number % kPerWord;
  const uint64_t enough = std::max(from_, begin.time + std::min(min_duration_, ~begin.time));
  while ((word.known & bit) == 0) {
    // It is still open, and has been for long enough.
    if (!by_end && now_ >= enough && beginnings_ > number) return true;
    const Record* record = feed_.next_ahead();
    if (record == nullptr) {
      tree_.finish();
      break;
    }
    if (const auto* gap = std::get_if<Gap>(record)) {
      now_ = std::max(now_, gap->begin);
      tree_.cut(*gap);
    } else {
      add(std::get<Event>(*record));
    }
  }
  return (word.lasts & bit) != 0 && (!by_end || (word.end_passes & bit) != 0);
}

}  // namespace shmtrace::trace
