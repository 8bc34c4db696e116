// Builds a trace's seek index while the collector writes it.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>

#include "trace/ctf/chunk_seams.h"
#include "trace/ctf/packet_watcher.h"
#include "trace/seek/packet_sieve.h"
#include "trace/seek/seek_index.h"

namespace shmtrace::trace {

/// A PacketSieve drops nearly all events as they are written. The rest wait until no earlier one is expected,
/// and then go to the same builder as a reader's.
///
/// It gives up, and leaves the work to a reader, rather than slow the collector down or guess: when too much
/// passes the sieve, when an event comes after later ones have gone on, or when a chunk is deleted.
class LiveIndex final : public PacketWatcher {
 public:
  struct Options {
    uint32_t kept_chunks = 0;  ///< As Rotation::keep.
    uint64_t events_per_point = SeekIndex::kEventsPerPoint;
    uint64_t least_bytes = SeekIndex::kLeastIndexedBytes;
  };

  explicit LiveIndex(const Options& options)
      : options_(options), state_(std::make_unique<State>(options.events_per_point)) {}

  void watch(const WrittenPacket& packet, const ClassTable& classes) override;
  /// Says that all events before `time` have most likely been written. Call it often.
  void advance(uint64_t time);
  /// Writes the index of the trace as it is now, which has all events before `time`. Does nothing if the
  /// trace is small or holds more than was watched. Throws std::runtime_error.
  void save(const std::string& directory, uint64_t time);

 private:
  struct State {
    explicit State(uint64_t events_per_point) : builder(events_per_point) {}

    PacketSieve sieve;
    /// By a place that names only the lane, which is also the order of a reader among equal times.
    std::map<Place, std::deque<Sifted>> waiting;
    size_t waiting_count = 0;
    ChunkSeams seams;
    SeekIndex::Builder builder;
    uint64_t time = 0;  ///< Of the latest that the builder has been given.
  };

  /// Gives the builder what is older than `time`, until only `left` are waiting.
  void build_until(uint64_t time, size_t left);
  /// False if the index could now be wrong, or too large.
  bool build(const Sifted& sifted);

  Options options_;
  uint64_t bytes_ = 0;
  std::unique_ptr<State> state_;  ///< Null once it has given up.
};

}  // namespace shmtrace::trace
