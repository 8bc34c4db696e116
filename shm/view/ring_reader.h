// Finds what is new in one ring, and copies it out. It needs no help from the process, alive or dead.
#pragma once

#include <vector>

#include "shm/view/segment_view.h"

namespace shmtrace::shm {

/// The committed part of a sub-buffer, as of a scan.
struct Piece {
  uint32_t index = 0;
  SubBufferWord word;
  uint64_t generation = 0;
  uint64_t offset = 0;
  uint64_t first_event = 0;
  uint32_t writer = 0;
  uint32_t events = 0;
  uint32_t begin = 0;  ///< The bytes before this were in an earlier piece.
  uint32_t end = 0;
  LossCause gap_cause = LossCause::kNone;

  bool full() const { return word.state() == SubBufferState::kFull; }
};

/// How many events a writer had numbered at the time of a scan: a copy of its Track. Each of those events is
/// in that scan's pieces, was in an earlier scan's, or is lost.
struct Frontier {
  uint32_t writer = 0;
  uint64_t numbered = 0;
  uint64_t dropped_ns = 0;
  uint64_t thread_first = 0;
  int32_t tid = 0;
  LossCause cause = LossCause::kNone;
};

struct ScanOptions {
  bool with_held = true;         ///< Include unfinished sub-buffers, and the frontiers.
  uint64_t budget = UINT64_MAX;  ///< Roughly the most bytes to take, oldest first.
};

struct Scan {
  std::vector<Piece> pieces;  ///< By writer, then in the order written.
  std::vector<Frontier> frontiers;
  /// The budget left out no sub-buffer that was claimed with a stamp up to this one.
  uint64_t horizon = 0;
  bool cut = false;  ///< The budget left some sub-buffers out.
};

class RingReader {
 public:
  /// If the sub-buffers claim to hold more than `backed_bytes` in all, the segment is taken to be damaged.
  RingReader(const SegmentView& segment, unsigned ring, uint64_t backed_bytes = UINT64_MAX);

  uint64_t session() const { return session_; }
  /// Prefetches what scan() reads. Scanning an idle ring is mostly cache misses, and calling this for all
  /// rings first lets them overlap.
  void prefetch() const;

  RingHeader& ring() const { return segment_.header().rings[ring_]; }
  Track& track(uint32_t writer) const { return segment_.thread(writer).tracks[ring_]; }

  /// Returns what has been committed and not yet passed to done().
  Scan scan(const ScanOptions& options = {});
  /// Copies the piece's bytes to `out`. False if they were overwritten first.
  bool copy(const Piece& piece, char* out) const;
  void done(const Piece& piece);

  /// Frees the full sub-buffers that were passed to done(), and wakes waiting writers. Only a collector calls
  /// it. In an `overwrite` ring it does nothing.
  void release();

  /// Returns why events are missing, given the cause that their writer recorded, if any.
  LossCause cause_of_gap(LossCause stated) const;
  bool overwrites() const { return ring().settings.load().on_full == OnFull::kOverwrite; }
  bool damaged() const { return damaged_; }

 private:
  struct Seen {
    uint64_t generation = 0;
    uint64_t finished_word = 0;
    uint32_t bytes = 0;
  };

  bool read_header(uint32_t index, SubBufferWord word, Piece& piece);
  bool still_holds(const Piece& piece) const;

  const SegmentView& segment_;
  unsigned ring_;
  uint64_t session_;
  uint64_t backed_bytes_;
  std::vector<Seen> seen_;
  std::vector<Piece> to_release_;
  bool damaged_ = false;
};

}  // namespace shmtrace::shm
