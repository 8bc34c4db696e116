// Keeps the slowest instances of each span or function, with all that happened in them, in one pass.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "ctl/report/html/thread_log.h"
#include "trace/model/call_tree.h"
#include "trace/model/process_table.h"
#include "trace/query/selected_reader.h"

namespace shmtrace::ctl::html {

struct Waterfall {
  trace::CallTree::Slice slice;  ///< Without its `beginning`.
  uint32_t recording = 0;
  std::string fields;
  std::map<int32_t, std::string> threads;  ///< Their names, by tid.
  std::vector<Bar> bars;
  ThreadLog::Delays delays;
  bool has_cpu = false;      ///< Its thread's context switches are known.
  bool is_whole = true;      ///< No bar was left out.
  bool left_thread = false;  ///< It was a coroutine's or a fiber's, so its thread did other things meanwhile.

  uint64_t duration() const { return slice.end - slice.begin; }
};

/// The caller gives each open slice a small number, its tag.
class Waterfalls {
 public:
  /// `on_retire` gets each thread before it is forgotten.
  Waterfalls(const trace::SelectedReader& reader, const trace::ProcessTable& processes,
             std::function<void(const ThreadLog&)> on_retire)
      : reader_(reader), processes_(processes), on_retire_(std::move(on_retire)) {}

  /// The reference is valid until the next call, or while the thread has open slices.
  ThreadLog& thread_of(trace::Origin origin) {
    Recent& recent = recent_[uint8_t(origin.tid)];
    if (recent.thread == nullptr || recent.origin != origin || origin.image == 0) [[unlikely]] {
      ThreadLog& thread = find_thread(origin);
      recent = {origin, &thread};
    }
    return *recent.thread;
  }

  void begin(ThreadLog& thread, uint32_t tag, uint32_t subject, const trace::Event& event);
  /// `ending` is null if the end was not seen. Returns what delayed the slice, if its thread can tell.
  const ThreadLog::Delays* end(const trace::CallTree::Slice& slice, const trace::Event* ending,
                               bool is_function);
  void pass_flow(const trace::Event& flow);
  void add_switch(const trace::Event& event);
  /// The threads of a process whose image has ended, or that has another name.
  void end_image(const trace::Event& note);
  void rename(const trace::Event& note);
  void finish();

  /// Numbers the names of bars other than slices, from 1.
  uint32_t text_id(const std::string& text);
  const std::string& text(uint32_t id) const { return *texts_[id - 1]; }
  /// Slowest first, once finish() has been called.
  const std::vector<Waterfall>& of_subject(uint32_t subject) { return ranking_of(subject).slowest; }

 private:
  using ThreadKey = std::tuple<uint32_t, int32_t, int32_t>;  ///< The recording, the pid and the tid.
  using AsyncKey = std::pair<trace::ImageKey, uint64_t>;
  struct Recent {
    trace::Origin origin;
    ThreadLog* thread = nullptr;
  };
  struct Candidate {
    ThreadLog* thread = nullptr;  ///< Null for an async span.
    uint64_t begin = 0;
    ThreadLog::Delays at_begin;
    /// A slice has the tags of the async spans that it works on, and an async span those of such slices.
    std::set<uint32_t> partners;
    std::vector<Bar> bars;  ///< Of an async span: those of the slices that have ended.
    bool is_whole = true;
  };
  struct Ranking {
    uint64_t to_beat = 0;
    std::vector<Waterfall> slowest;
  };

  ThreadLog& find_thread(trace::Origin origin);
  template <class IsOver>
  void retire(std::map<ThreadKey, ThreadLog>::iterator from, std::map<ThreadKey, ThreadLog>::iterator to,
              IsOver is_over);
  Ranking& ranking_of(uint32_t subject) {
    if (subject >= rankings_.size()) rankings_.resize(subject + 1);
    return rankings_[subject];
  }
  void join(uint32_t async, const trace::Event& event);
  void add_leg(Candidate& async, const ThreadLog& thread, uint32_t tag, uint64_t end);
  void end_async(const trace::CallTree::Slice& slice, const trace::Event* ending);
  /// Null unless it is among the slowest so far.
  Waterfall* rank(const trace::CallTree::Slice& slice, const trace::Event* ending, bool is_function);
  void name_threads(Waterfall& waterfall) const;

  const trace::SelectedReader& reader_;
  const trace::ProcessTable& processes_;
  std::function<void(const ThreadLog&)> on_retire_;
  std::map<ThreadKey, ThreadLog> threads_;
  std::array<Recent, 256> recent_{};
  size_t sweep_at_ = 0;
  std::vector<Candidate> candidates_;  ///< By tag.
  std::multimap<AsyncKey, uint32_t> async_by_id_;
  std::vector<Ranking> rankings_;  ///< By subject.
  size_t ranked_functions_ = 0;
  ThreadLog::Delays delays_;
  std::map<std::string, uint32_t> text_ids_;
  std::vector<const std::string*> texts_;
};

}  // namespace shmtrace::ctl::html
