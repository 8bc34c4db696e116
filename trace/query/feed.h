// Reads all the records of some traces. It shows progress, and with --follow waits for more.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>

#include "base/terminal.h"
#include "trace/ctf/trace_reader.h"
#include "trace/query/overlaps.h"

namespace shmtrace::trace {

struct ReadOptions {
  bool clip = true;      ///< Whether a beginning from before --from is moved up to it.
  bool progress = true;  ///< Whether to show progress on a terminal.
  /// For commands that sum time. Stalls are left out unless Selection::names_stalls(), so that their time
  /// stays with the span around them.
  bool stalls_by_name_only = false;
  /// If set, traces are read until their writers end, and this is called before each wait.
  std::function<void()> while_following{};
};

class Feed {
 public:
  Feed(const std::vector<std::string>& directories, const ReadOptions& options);

  TraceReader& reader() const { return *reader_; }
  const Overlaps& overlaps() const { return overlaps_; }
  bool follows() const { return while_following_ != nullptr; }

  const Record* next() {
    if (++count_ % kRecordsPerUpdate == 0) show_progress();
    const Record* record = reader_->next();
    if (record == nullptr) record = wait_for_more();
    if (record != nullptr) overlaps_.watch(*record);
    return record;
  }
  /// See TraceReader::next_into().
  bool next_into(Record& record, shm::FieldValue* values) {
    auto* event = std::get_if<Event>(&record);
    if (event == nullptr || !reader_->next_into(*event, values)) return false;
    if (++count_ % kRecordsPerUpdate == 0) show_progress();
    overlaps_.watch(record);
    return true;
  }
  /// Call it before next(). Of the records before `time`, some that a Selector would drop may then be left
  /// out.
  void skip_to(uint64_t time);
  bool has_skipped() const { return !shortcut_.empty(); }
  /// Makes next() also return null, for now, while a live trace does not grow.
  void return_when_quiet() { returns_when_quiet_ = true; }
  bool is_live() const { return live_; }
  /// After next() has returned null for a live trace: the time up to which nothing has happened.
  uint64_t quiet_until() const;
  /// A second pass over the same records, at its own pace. Not while following.
  const Record* next_ahead();
  /// Erases the progress line.
  void stop() { progress_.reset(); }

 private:
  static constexpr uint32_t kRecordsPerUpdate = 1U << 14;

  void show_progress();
  void pause() const;
  const Record* wait_for_more();

  std::vector<std::string> directories_;
  Shortcut shortcut_;
  std::function<void()> while_following_;
  std::unique_ptr<TraceReader> reader_;
  Overlaps overlaps_{*reader_};
  std::unique_ptr<TraceReader> ahead_;
  std::optional<base::ProgressLine> progress_;
  uint32_t count_ = 0;
  bool live_ = false;
  bool returns_when_quiet_ = false;
  uint64_t quiet_pauses_ = 0;
  std::deque<uint64_t> recent_ends_;  ///< The trace's end as of the last few looks.
};

}  // namespace shmtrace::trace
