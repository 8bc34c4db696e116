// Turns one ring's bytes into dated events and counted losses, checking every record.
#pragma once

#include <vector>

#include "collector/drain/event_sink.h"
#include "collector/drain/timeline.h"
#include "shm/view/ring_reader.h"
#include "shm/view/segment_file.h"

namespace shmtrace::collector {

/// Where reading begins.
enum class Start : uint8_t {
  kProgress,  ///< After what the session's collector has written.
  kOldest,    ///< At the oldest event in the ring. Only overwritten events count as lost, not consumed ones.
};

class RingDecoder {
 public:
  RingDecoder(const shm::SegmentFile& file, unsigned ring, Timeline& timeline, Start start);

  shm::RingReader& reader() { return reader_; }
  shm::Catalogue& catalogue() { return catalogue_; }
  RecordTypes& types() { return types_; }
  trace::Origin origin(int32_t tid) const {
    return {file_.process().identity.pid, tid, file_.process().image};
  }
  /// When the session first saw the process.
  uint64_t bound_ns() const { return bound_ns_; }
  /// The time of the latest event so far, or bound_ns() if there is none.
  uint64_t last_ns() const { return last_ns_; }
  size_t writer_count() const { return writers_.size(); }
  /// No further event of this writer will be dated before this time.
  uint64_t earliest_next_ns(uint32_t writer) const { return writers_[writer].last_ns; }
  void date_no_earlier(uint32_t writer, uint64_t ns);
  /// Converts a recent reading of a writer's counter to nanoseconds.
  uint64_t time_of(uint32_t writer, uint64_t ticks);
  bool damaged() const { return damaged_ || reader_.damaged() || catalogue_.damaged(); }

  /// Copies a scan's pieces before decode(), newest first. If a writer is overwriting the ring meanwhile,
  /// only the oldest pieces are lost, and the rest has no holes.
  void copy_ahead(const shm::Scan& scan);
  void decode(const shm::Scan& scan, EventSink& sink);

  /// A progress word of the ring, and the value to store in it once the decoded events are committed.
  struct Advance {
    shm::Progress* word;
    uint64_t value;
  };
  /// Returns the advances made since the last call.
  std::vector<Advance> take_advances();

 private:
  struct Writer {
    bool known = false;
    uint64_t next_event = 0;  // Earlier events are decoded, or counted as lost.
    uint64_t number = 0;      // The next record's event number. It lags after a restart.
    uint64_t generation = 0;
    bool broken = false;  // The rest of this generation cannot be parsed.
    shm::TimeRecord time{};
    shm::CallWindowRecord window{};
    int32_t tid = 0;
    int32_t cpu = -1;
    int64_t last_ns = 0;
    uint64_t vain_wait_seen = 0;  // The begin of the last ThreadSlot::vain_wait that was looked at.
  };
  struct Pass;

  Writer& writer_at(uint32_t index);
  void decode_piece(const shm::Piece& piece, const char* bytes, EventSink& sink);
  bool decode_time(Pass& pass);
  bool decode_thread(Pass& pass, uint32_t delta);
  bool decode_event(Pass& pass, shm::RecordHeader header);
  bool decode_window(Pass& pass);
  bool decode_stall(Pass& pass);
  void report_stall(uint32_t writer, int32_t tid, shm::StallRecord stall, EventSink& sink);
  void take_packed(Pass& pass, trace::TraceWriter* direct);
  uint64_t date(Pass& pass, uint64_t ticks);
  void lose_until(uint32_t index, uint64_t number, Loss loss, uint64_t thread_first, EventSink& sink);
  void report_unnumbered(EventSink& sink);

  const shm::SegmentFile& file_;
  Timeline& timeline_;
  Start start_;
  shm::RingReader reader_;
  shm::Catalogue catalogue_;
  RecordTypes types_;
  uint64_t bound_ns_;
  uint64_t last_ns_;
  uint64_t last_unnumbered_ns_;
  std::vector<Writer> writers_;
  std::vector<std::vector<char>> copies_;
  uint64_t unnumbered_[shm::kLossCauses] = {};
  std::vector<Advance> advances_;
  bool damaged_ = false;
};

}  // namespace shmtrace::collector
