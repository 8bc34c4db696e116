// Drains one process's ring of top's session, and counts what was in it.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "collector/drain/ring_decoder.h"
#include "ctl/report/unpaired_spans.h"
#include "ctl/top/frame.h"
#include "trace/model/call_tree.h"
#include "trace/model/crossing_queue.h"
#include "trace/model/histogram.h"
#include "trace/symbols/process_symbols.h"

namespace shmtrace::ctl {

/// What all meters share.
struct Metering {
  explicit Metering(const Breakdown& breakdown) : breakdown(breakdown) {}

  const Breakdown& breakdown;
  std::set<std::string> fields_seen;  ///< For --by, as is `has_overflowed`.
  bool has_overflowed = false;
  collector::Timeline timeline;
  std::set<trace::EventClass> classes;  ///< Those that `tree` is given.
  UnpairedSpans reused_ids;
  trace::CallTree tree{[this](const trace::CallTree::Slice& slice) {
    if (slice.unpaired == trace::Unpaired::kIdReused) reused_ids.add(slice);
  }};
};

class Meter final : collector::EventSink {
 public:
  Meter(std::unique_ptr<shm::SegmentFile> file, unsigned ring, Metering& shared);
  ~Meter() override;
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;

  const shm::SegmentFile& file() const { return *file_; }

  /// Takes the full sub-buffers or, if `whole`, all that there is. Returns whether one was full.
  bool drain(bool whole);
  /// Adds rows for what was counted since the last call. Their rates are plain counts, which the caller
  /// divides by the time.
  void report(Frame::Process process, Frame& frame);

 private:
  struct Row {
    uint64_t total = 0;
    uint64_t reported = 0;
    uint64_t ended = 0;
    trace::Histogram durations;
  };
  struct Counted {
    const trace::EventClass* type = nullptr;
    std::map<uint32_t, Row>* rows = nullptr;  ///< By group.
  };

  Counted counted_as(const std::string& name, shm::MarkerKind kind);
  void count_end(const trace::Event& end, std::map<uint32_t, Row>& rows, const trace::CallTree::Slice& slice);
  Counted counted_call(const trace::Event& event);
  void on_event(const trace::Event& event, collector::RecordType& record, uint64_t ticks) override;
  void on_loss(const collector::Loss& loss) override;

  std::unique_ptr<shm::SegmentFile> file_;
  Metering& shared_;
  collector::RingDecoder decoder_;
  trace::ProcessSymbols symbols_;
  trace::Groups groups_;
  trace::CrossingQueue crossing_;
  std::unordered_map<const trace::EventClass*, const trace::EventClass*> lasting_classes_;
  std::map<std::string, std::map<uint32_t, Row>> rows_;  ///< By name and group.
  std::vector<Counted> by_record_;
  std::unordered_map<uint64_t, Counted> by_call_;  ///< Twice the address, plus one for an exit.
  uint64_t missed_ = 0;
};

}  // namespace shmtrace::ctl
