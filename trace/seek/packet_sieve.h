// Picks from each packet that the collector writes the few events that may matter to the seek index.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "trace/ctf/packet_watcher.h"
#include "trace/ctf/shortcut.h"

namespace shmtrace::trace {

/// An event, a gap, or the end of a stretch.
struct Sifted {
  Place place;                       ///< A gap's has the kind of lost lanes.
  const EventClass* type = nullptr;  ///< Set for an event. It is as a reader would give it.
  Origin origin{};
  uint32_t events = 0;  ///< Set for the end of a stretch: how many it had. `place` is that of one of them.
  /// An event's first two values, if they are numbers; or a gap's end and count.
  std::array<uint64_t, 2> values{};
};

/// Time is divided into cells, and the collector's index has points only between cells. A stretch is the part
/// of a packet that lies in one cell. So whatever a stretch both does and undoes can be left out, whatever
/// other packets hold: a slice that begins and ends in order, a counter's value that is replaced, and all but
/// the last hold of a lock.
class PacketSieve {
 public:
  /// 4 ms, in which one thread emits at most a few hundred thousand events.
  static uint64_t cell_of(uint64_t time) { return time >> kCellBits; }
  /// No more than this many slices that it leaves out are open at once.
  static constexpr size_t kMostNested = 1024;

  /// Appends to `out`, in the lane's order.
  void sift(const WrittenPacket& packet, const ClassTable& classes, std::deque<Sifted>& out);

 private:
  static constexpr unsigned kCellBits = 22;
  static constexpr unsigned kHoldBits = 4;
  static constexpr uint32_t kVaries = UINT32_MAX;

  enum class Effect : uint8_t {
    kNone,
    kEnters,
    kLeaves,
    kBegins,
    kEnds,
    kReplaces,  ///< The previous event of its class.
    kAcquires,
    kReleases,
    kKept,
    kKeptWithSlices,  ///< So are the open slices, since it may end any of them.
  };
  struct Shape {
    Effect effect = Effect::kNone;
    uint8_t context_size = 0;
    uint32_t size = kVaries;  ///< Of the payload.
    uint32_t name = 0;        ///< A number for a span's name.
    uint32_t latest = 0;      ///< With kReplaces: where in `kept_` it last was.
  };
  /// An event of the current packet.
  struct Spot {
    const char* at = nullptr;
    uint64_t time = 0;
  };
  struct Opened {
    uint64_t key;  ///< | the number of a function or of a span's name | is a call: 1 |, or a lock's address.
    Spot spot;
  };
  struct Hold {
    uint64_t lock = 0;
    bool is_shared = false;
    Spot acquired;
    Spot released;
  };

  void learn_classes();
  void sift_gap(std::deque<Sifted>& out) const;
  /// Returns the end of the stretch that begins at `at`. `last` goes from the event before it to its last.
  template <bool kIsMerged>
  const char* sift_stretch(const char* at, Spot& last, uint32_t& events);
  void add_rare(Shape& shape, uint32_t id, Spot spot, const char* payload);
  void release(uint64_t lock, Spot spot);
  void keep_slices();
  void keep_locks();
  void keep_thread();
  Place place_of(Spot spot) const;
  /// With its class id.
  std::pair<uint32_t, const char*> payload_of(Spot spot) const;
  Sifted decode(Spot spot);
  const EventClass& call_class(uint32_t id, uint32_t function);

  const ClassTable* classes_ = nullptr;
  const WrittenPacket* packet_ = nullptr;
  uint64_t chunk_ = 0;
  std::vector<Shape> shapes_;         ///< By class id.
  bool has_counted_effects_ = false;  ///< Some class that is_counted() has an effect.
  std::map<std::string, uint32_t> names_;
  std::set<EventClass> call_classes_;
  std::unordered_map<uint64_t, const EventClass*> calls_in_chunk_;  ///< By function, above the class id.

  // The state of the current stretch, or in a merged lane of its latest thread.
  std::array<Opened, kMostNested> slices_{};
  size_t depth_ = 0;
  std::vector<Opened> locks_;
  std::array<Hold, 1U << kHoldBits> holds_{};  ///< The last of each lock, by a hash of its address.
  bool has_holds_ = false;
  std::vector<Spot> kept_;
  size_t thread_start_ = 0;  ///< Where in `kept_` the latest thread's events begin.
};

}  // namespace shmtrace::trace
