// How a writer gets a sub-buffer out of its process's pool, and gives it back. See ring.h for the states.
//
// Sub-buffers come in three sizes. A thread starts on a small one, and moves up each time that it fills one
// quickly. An idle thread keeps what it holds, so the large and the middle size each have a cap on what all
// threads together may hold.
#pragma once

#include "shm/backing.h"
#include "shm/pool_lists.h"

namespace shmtrace::shm {

struct ClaimRequest {
  unsigned ring;
  uint64_t session;
  RingSettings settings;
  uint64_t bytes;   ///< The least that will do.
  uint64_t streak;  ///< The bytes of the sub-buffers that the writer has filled quickly, one after another.
  bool first;       ///< Its first in this session, which it gets even from a full ring.
};

/// A sub-buffer that a writer holds.
struct Held {
  SubBufferWord word;
  uint32_t index;
  uint8_t grade;  ///< Which cap it counts towards.
};

struct Claim {
  LossCause failure = LossCause::kNone;
  Held held{};              ///< In state kClaimed.
  bool borrowed = false;    ///< It is larger than the writer may keep: deliver it after one event.
  uint64_t full_bytes = 0;  ///< What was waiting for the collector,
  uint64_t budget = 0;      ///< and how much may.
};

/// Lives in the process's private memory. No method waits or takes a lock.
class Pool {
 public:
  /// For a new segment, while no other thread uses the pool.
  void start(const Segment& segment, Backing& backing);

  /// In `overwrite` it frees the oldest full sub-buffers to stay within the budget.
  Claim claim(const ClaimRequest& request);
  /// How many bytes of a held sub-buffer may be written.
  uint32_t backed(const Held& held) { return nodes_[held.index + 1].backed; }
  /// Backs at least the first `bytes` of it, if it is that large and there is memory.
  bool extend(const Held& held, uint64_t bytes, Need need = Need::kGrowth);

  /// These end the hold on a sub-buffer in state kWriting. To repeat one does nothing.
  void deliver(unsigned ring, uint64_t session, const Held& held);
  void abandon(unsigned ring, const Held& held);

  /// Backs `size` bytes of data, and all that describes them, and confines the pool to those.
  void prepare(uint64_t size);
  /// After the data's window has been narrowed: unmaps the sub-buffers beyond it that no writer holds.
  void unmap_beyond_window();

  /// The private memory that it has mapped.
  size_t private_size() const { return nodes_.mapped_size(); }

  /// Whether writers must make no system call. See docs/real-time.md.
  bool is_realtime() const { return realtime_; }
  void make_realtime() { realtime_ = true; }
  /// Whether writers block signals while they change sub-buffers. Real-time ones start to once a handler has
  /// jumped out of a change, since each such jump can take a sub-buffer out of circulation.
  bool blocks_signals() const { return !realtime_ || saw_jump_.load(std::memory_order_relaxed); }
  void note_jump() { saw_jump_.store(true, std::memory_order_relaxed); }

  /// Has threads keep nothing larger than the middle size.
  void keep_sub_buffers_modest() { modest_.store(true, std::memory_order_relaxed); }
  /// What all threads hold.
  uint64_t held_bytes() const;

 private:
  enum Grade : uint8_t { kSmall, kMiddle, kLarge };
  struct alignas(64) Ring {
    FullQueue full;
    std::atomic<uint64_t> held_bytes[kLarge + 1];  // Relaxed: they only steer the choice of a size.
  };
  struct Spares {
    SpareStack backed;
    SpareStack unbacked;
  };
  struct Size {
    unsigned log2;
    Grade grade;
    bool borrowed;
  };

  uint64_t budget_of(const RingSettings& settings) const;
  Size size_for(const ClaimRequest& request) const;
  uint64_t collect(unsigned ring, uint64_t budget, bool overwrite);
  uint64_t recount(const ClaimRequest& request, uint64_t queued_bytes);
  void recycle(const FullQueue::Front& front);
  bool take(const ClaimRequest& request, unsigned size_log2, Need need, Claim& claim);
  bool take_backed(const ClaimRequest& request, unsigned size_log2, Claim& claim);
  bool take_spare(const ClaimRequest& request, uint32_t node, unsigned size_log2, Need need, Claim& claim);
  bool take_any(const ClaimRequest& request, Claim& claim);
  uint32_t add_node();
  uint32_t grow(unsigned size_log2);
  bool halve(Held& held);
  bool unmap_if_beyond(uint32_t node, uint64_t size);
  Spares& spares_of(unsigned size_log2) { return spares_[size_log2 - kSmallSizeLog2]; }

  const Segment* segment_ = nullptr;
  Backing* backing_ = nullptr;
  bool realtime_ = false;
  std::atomic<bool> saw_jump_;
  std::atomic<bool> modest_;
  Spares spares_[kMaxSizeLog2 - kSmallSizeLog2 + 1];
  Ring rings_[kMaxRings];
  PoolNodes nodes_;
};

/// Takes `size` bytes, a multiple of 4096, from the end of the data for good, if they end by offset `limit`.
/// Returns their offset, or 0. They are not backed.
uint64_t take_data(const Segment& segment, uint64_t size, uint64_t limit = UINT64_MAX);

/// Frees a full sub-buffer, unless its word has changed.
bool free_sub_buffer(const Segment& segment, uint32_t index, SubBufferWord word);

}  // namespace shmtrace::shm
