// A base for the formats that have one record for each span or call, with an id and a parent.
#pragma once

#include <optional>
#include <unordered_map>

#include "ctl/export/format.h"

namespace shmtrace::ctl {

/// Spreads every bit of `word` over the result. No two words have the same result.
constexpr uint64_t scramble(uint64_t word) {
  word = (word ^ word >> 31) * 0x9e3779b97f4a7c15;
  word = (word ^ word >> 29) * 0xd1342543de82ef95;
  return word ^ word >> 32;
}

class SpanExporter : public Exporter {
 public:
  explicit SpanExporter(const ExportRequest& request);

  void note(Thread& thread, const Event& event) override;
  void begin(Thread& thread, Slice& slice, const Edge& edge) final;
  void complete(Thread& thread, Slice& slice, const Edge& edge) final;
  void begin_async(Thread& thread, uint32_t track, const EventClass& type, const Edge& edge) final;
  void end_async(Thread& thread, uint32_t track, const EventClass& type, const Edge& edge) final;
  void run_out() final { has_run_out_ = true; }
  void finish() override;

 protected:
  /// What the spans of one class share.
  struct Name {
    uint64_t hash = 0;
    std::string text{};  ///< From encode_name().
  };
  /// A span or a call that is open. Each has a number, which a slice has in its memo.
  struct Span {
    /// Never 0. It depends only on the host, the thread, the name and the time as it was recorded.
    uint64_t id = 0;
    const EventClass* type = nullptr;
    const Name* name = nullptr;
    uint64_t begin = 0;
    std::string fields;  ///< The fields of its beginning, which open() encodes.
    trace::OffCpu off_at_begin;
    bool is_clipped = false;
  };
  struct Ending {
    const trace::CallTree::Slice& slice;
    const Event* event;       ///< Null if the end was not seen.
    const Event* fields;      ///< `event` if its fields are the program's own; else null.
    std::string_view remark;  ///< Empty, or why the duration is not the true one.
    std::optional<trace::OffCpu> off;
    bool is_wanted;  ///< If not, nothing is to be written of it.

    uint64_t duration() const { return slice.end - slice.begin; }
    uint64_t on_cpu_ns() const { return duration() - off->preempted_ns - off->asleep_ns; }
    /// Whether it was a coroutine's or a fiber's, and did not end in the order of its thread's stack.
    bool has_left_stack() const { return event != nullptr && event->type->role == trace::Role::kTimedEnd; }
  };

  virtual std::string encode_name(const EventClass& type) = 0;
  /// The thread's `depth` is the number of slices around it.
  virtual void open(Thread& thread, uint32_t number, const Event& event) = 0;
  /// For an async span, the thread is the one at its end. A thread's `text_memo` is emptied when it or its
  /// process may have another name.
  virtual void close(Thread& thread, uint32_t number, const Ending& ending) = 0;

  Span& span(uint64_t number) { return spans_[number]; }
  uint64_t wall_ns(uint64_t time) const { return time + clock_offset_; }
  /// Whether the current record is from an earlier chunk, which is read but not exported.
  bool is_early() const { return earlier_.holds_current(reader_); }

 private:
  struct KnownThread {
    trace::Origin origin;
    uint64_t hash = 0;  ///< Of its host, its pid and its tid.
    uint64_t clock_shift = 0;
  };

  uint32_t add_span(Thread& thread, const Edge& edge);
  void remove_span(Thread& thread, uint32_t number, const Edge& edge);

  const trace::SelectedReader& reader_;
  const EarlierChunks& earlier_;
  uint64_t clock_offset_;
  std::vector<Span> spans_;
  std::vector<uint32_t> spare_numbers_;
  std::unordered_map<const EventClass*, Name> names_;
  std::unordered_map<uint32_t, uint32_t> async_by_track_;
  KnownThread last_thread_;
  bool has_run_out_ = false;
  uint64_t written_ = 0;
  uint64_t unpaired_ = 0;
  uint64_t still_open_ = 0;
};

}  // namespace shmtrace::ctl
