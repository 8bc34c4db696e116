#include "ctl/select/lookahead.h"

#include <algorithm>

namespace shmtrace::ctl {

Lookahead::Lookahead(Feed& feed, uint64_t min_duration, uint64_t from)
    : feed_(feed),
      min_duration_(min_duration),
      from_(from),
      tree_([this](const CallTree::Stay& stay) { judge(stay); }) {}

void Lookahead::judge(const CallTree::Stay& stay) {
  if (stay.tag / kPerWord < first_word_) return;
  const size_t index = stay.tag / kPerWord - first_word_;
  if (index >= words_.size()) words_.resize(index + 1);
  const uint64_t bit = uint64_t{1} << stay.tag % kPerWord;
  words_[index].known |= bit;
  if (stay.end - stay.begin >= min_duration_ && stay.end >= from_) words_[index].lasts |= bit;
}

bool Lookahead::lasts(const collector::Event& begin, uint64_t number) {
  for (; first_word_ < number / kPerWord && !words_.empty(); ++first_word_) words_.pop_front();
  first_word_ = number / kPerWord;
  if (words_.empty()) words_.emplace_back();
  const Verdicts& word = words_.front();
  const uint64_t bit = uint64_t{1} << number % kPerWord;
  const uint64_t enough = std::max(from_, begin.time + std::min(min_duration_, ~begin.time));
  while ((word.known & bit) == 0) {
    const collector::Record* record = feed_.next_ahead();
    if (record == nullptr) {
      tree_.finish();
      break;
    }
    const auto* event = std::get_if<collector::Event>(record);
    if (event == nullptr) {
      tree_.cut(std::get<collector::Gap>(*record));
      continue;
    }
    const shm::MarkerKind kind = event->type->kind;
    if (const CallTree::Stay* stay = tree_.add(*event, beginnings_)) judge(*stay);
    if (kind == shm::MarkerKind::kBegin || kind == shm::MarkerKind::kEntry) ++beginnings_;
    // It is still open, and its thread has got far enough.
    if (event->time >= enough && event->origin == begin.origin && beginnings_ > number &&
        (word.known & bit) == 0 && !event->type->name.starts_with("shmtrace:"))
      return true;
  }
  return (word.lasts & bit) != 0;
}

}  // namespace shmtrace::ctl
