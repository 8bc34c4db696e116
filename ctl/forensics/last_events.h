// What each of a process's threads did last, and which spans and calls it had open.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "collector/drain/ring_decoder.h"
#include "trace/ctf/event_copy.h"
#include "trace/symbols/process_symbols.h"

namespace shmtrace::ctl {

/// The events' classes are the LastEvents'. An open span whose begin has left the ring has no values.
struct ThreadHistory {
  int32_t tid = 0;
  std::string name;
  uint64_t held = 0;
  std::vector<trace::EventCopy> events;
  std::vector<trace::Gap> gaps;              ///< Those among or after `events`, or just before them.
  std::vector<trace::EventCopy> open_spans;  ///< And function calls. Outermost first.
  uint64_t forgotten_spans = 0;              ///< Open, outside those, and too many to remember.
};

class LastEvents final : collector::EventSink {
 public:
  LastEvents(const shm::SegmentFile& file, unsigned ring, size_t per_thread);

  const std::map<int32_t, ThreadHistory>& threads() const { return threads_; }
  uint64_t last_ns() const { return decoder_.last_ns(); }
  std::vector<std::string> take_warnings() { return symbols_.take_warnings(); }
  bool damaged() const { return decoder_.damaged(); }

 private:
  struct OpenFrame {
    uint32_t writer;
    int32_t tid;
    shm::Frame frame;
    trace::EventCopy begin;
  };

  void on_thread_name(trace::Origin origin, uint64_t time, std::string_view name) override;
  void on_event(const trace::Event& event, collector::RecordType& type, uint64_t ticks) override;
  void on_loss(const collector::Loss& loss) override;

  ThreadHistory& thread(int32_t tid);
  void read_frames(const shm::SegmentView& segment);
  void add_open_calls(const shm::SegmentView& segment, uint32_t writer);
  void name_call(trace::Event& event);
  void add_open_span(OpenFrame& open);
  void trim(ThreadHistory& history) const;

  size_t per_thread_;
  collector::Timeline timeline_;
  collector::RingDecoder decoder_;
  trace::ProcessSymbols symbols_;
  std::set<trace::EventClass> call_classes_;
  const shm::MarkerEntry* hooks_ = nullptr;
  size_t open_calls_ = 0;
  std::map<std::pair<std::string, uint64_t>, trace::EventCopy>
      async_;  // The latest end of either kind, by name and id.
  std::map<int32_t, ThreadHistory> threads_;
  std::multimap<uint64_t, OpenFrame> frames_;  // By ticks.
};

}  // namespace shmtrace::ctl
