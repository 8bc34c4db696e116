// Reads what a Selection asks for, and what is needed to understand it.
#pragma once

#include <memory>
#include <set>

#include "trace/model/process_table.h"
#include "trace/query/feed.h"
#include "trace/query/read_ahead.h"
#include "trace/query/selection.h"

namespace shmtrace::trace {

class Selector;

/// Records come in time order, as from a TraceReader, and an end comes only if its beginning did, or if the
/// trace lacks that. Besides what was asked for, there are:
///
/// - the gaps that may have taken some of it;
/// - as context, the `shmtrace:*` notes of the chosen processes up to --to, at their own times;
/// - as context, a beginning at --from and an end at --to for each span or call that is open there, but no
///   end if its thread has no later event;
/// - as context at --from, unless ReadOptions::clip is off, the earlier events that are InForce;
/// - as context, the events that Selection::is_needed asks for, and the switches between the spans of
/// --within;
/// - as context, an event with no name for each that is left out inside a selected span or call.
class SelectedReader final : public RecordSource {
 public:
  /// Throws std::invalid_argument for a bad selection.
  explicit SelectedReader(const Selection& selection, const ReadOptions& options = {});
  ~SelectedReader();

  /// Null at the end. The record and its values last until the next call; its class, as long as the reader.
  const Record* next() {
    while (true) {
      const Record* record = ahead_ != nullptr      ? ahead_->next()
                             : selector_ == nullptr ? feed_.next()
                                                    : next_selected();
      const auto* event = std::get_if<Event>(record);
      if (event == nullptr || !is_stall(*event->type) || !drops_stalls_) [[likely]]
        return record;
    }
  }

  /// Whether the current record is only context.
  bool is_context() const { return selector_ != nullptr && is_selected_as_context(); }

  /// Once next() has returned null: when the traces or the window end, given the last record's time. What
  /// was left out may have gone on for longer.
  uint64_t end_time(uint64_t last_record) const;

  /// Of the trace that the current record came from.
  const TraceInfo& info() const { return feed_.reader().info(recording()); }
  const TraceInfo& info_of(Origin origin) const {
    return feed_.reader().info(feed_.reader().recording_of(origin));
  }
  const std::string& host() const override { return info().host; }
  std::set<std::string> hosts() const;
  bool is_from_kernel(Origin origin) const override {
    return feed_.reader().as_recorded(origin, feed_recording()).image == 0;
  }

  /// Numbers the recordings from 0; the chunks of one share a number. Origins already differ between
  /// recordings, in their `image`. This is for matching by pid and tid alone.
  uint32_t recording() const override;

  /// What has been added to the current recording's times, to put them on the common clock.
  uint64_t clock_shift() const { return feed_.reader().shift_of(recording()); }
  /// The trace or the chunk that is being read.
  const std::string& current_directory() const {
    return feed_.reader().directory_of_part(ahead_ != nullptr ? ahead_->part() : feed_.reader().part());
  }

  bool takes_everything() const { return selector_ == nullptr; }
  /// Another reader of the same traces, from the start and with no selection.
  std::unique_ptr<TraceReader> unselected() const { return stopped_feed().reader().again(); }

  /// Whether anything was skipped as damaged or missing. Final once next() has returned null.
  bool is_damaged() const { return !stopped_feed().reader().warnings().empty(); }
  /// See TraceReader::unpatched(). Final once next() has returned null.
  const std::set<std::string>& unpatched() const { return stopped_feed().reader().unpatched(); }

  /// Call it after the output. Logs what the selection named but the traces lack, traces that overlap, and
  /// what was skipped as damaged. Returns the exit status, which is 1 if a trace is damaged.
  int finish();

 private:
  const Record* next_selected();
  bool is_selected_as_context() const;
  /// Of the last record that was taken from the feed. A selector may be holding earlier ones.
  uint32_t feed_recording() const {
    return ahead_ != nullptr ? ahead_->recording() : feed_.reader().recording();
  }
  /// The feed, once no other thread uses it.
  const Feed& stopped_feed() const;

  Feed feed_;
  // A cache line apart from the feed, which the second thread writes to.
  alignas(64) bool drops_stalls_;
  std::unique_ptr<Selector> selector_;
  std::unique_ptr<ReadAhead> ahead_;  ///< Never together with a selector, which steers the feed.
};

}  // namespace shmtrace::trace
