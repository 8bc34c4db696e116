// Opens traces, and polls those that are still being written.
#include "trace/query/feed.h"

#include <unistd.h>

#include <stdexcept>

#include "base/log.h"
#include "trace/seek/seek_index.h"
#include "trace/symbols/late_names.h"

namespace shmtrace::trace {
namespace {

constexpr useconds_t kPauseUs = 50'000;
/// A collector writes a quiet thread's events up to 100 ms later than a busy one's, so the newest are held
/// back for this many pauses.
constexpr size_t kPausesHeldBack = 5;
/// How long --follow waits for the trace of a recording that has only just started.
constexpr int kPausesToAppear = 40;
/// After this many pauses with nothing new, we take the program to be idle, and not the collector to be
/// behind.
constexpr uint64_t kPausesToBeQuiet = 20;

std::unique_ptr<TraceReader> open_traces(const std::vector<std::string>& directories, bool follow) {
  for (int pauses = 0;; ++pauses) {
    try {
      return std::make_unique<TraceReader>(directories, follow,
                                           std::make_shared<LateNames>(base::log_warning));
    } catch (const std::runtime_error&) {
      if (!follow || pauses == kPausesToAppear) throw;
    }
    usleep(kPauseUs);
  }
}

}  // namespace

Feed::Feed(const std::vector<std::string>& directories, const ReadOptions& options)
    : directories_(directories),
      while_following_(options.while_following),
      reader_(open_traces(directories, follows())) {
  if (options.progress && !follows()) progress_.emplace("shmtrace: reading");
  // --from and --to count from the first record.
  while ((live_ = reader_->refresh()) && reader_->end_time() == 0) pause();
  if (live_) reader_->hold_back_after(0);
}

void Feed::skip_to(uint64_t time) {
  overlaps_.ignore_before(time);
  if (follows()) return;
  shortcut_ = find_shortcut(directories_, *reader_, time, [this](double share) {
    if (progress_) progress_->show(share);
  });
  reader_->skip_by(shortcut_);
}

const Record* Feed::next_ahead() {
  if (ahead_ == nullptr) {
    ahead_ = reader_->again();
    ahead_->skip_by(shortcut_);
  }
  if (++count_ % kRecordsPerUpdate == 0) show_progress();
  return ahead_->next();
}

void Feed::show_progress() {
  if (!progress_) return;
  const double share = reader_->share_read();
  progress_->show(ahead_ != nullptr ? (share + std::max(share, ahead_->share_read())) / 2 : share);
}

void Feed::pause() const {
  while_following_();
  usleep(kPauseUs);
}

uint64_t Feed::quiet_until() const {
  const uint64_t now = reader_->live_time();
  return now - std::min(now, kPausesToBeQuiet * kPauseUs * 1000);
}

const Record* Feed::wait_for_more() {
  while (live_) {
    pause();
    live_ = reader_->refresh();
    const uint64_t end = reader_->end_time();
    quiet_pauses_ = !recent_ends_.empty() && recent_ends_.back() == end ? quiet_pauses_ + 1 : 0;
    recent_ends_.push_back(end);
    if (!live_) {
      reader_->hold_back_after(UINT64_MAX);
    } else if (recent_ends_.size() > kPausesHeldBack) {
      reader_->hold_back_after(recent_ends_.front());
      recent_ends_.pop_front();
    }
    if (const Record* record = reader_->next()) return record;
    if (live_ && returns_when_quiet_ && quiet_pauses_ >= kPausesToBeQuiet) return nullptr;
  }
  stop();
  return nullptr;
}

}  // namespace shmtrace::trace
