// Keeps the segments of dead processes within bounds. Each starting process does a little of this work, so
// the directory levels off even if no tool is ever run.
#pragma once

#include "shm/control.h"
#include "shm/directory.h"

namespace shmtrace::shm {

/// Of the dead segments with unread events, the newest kMaxLeftovers are kept, while they fit in this many
/// bytes and in a quarter of the file system. The very newest is kept whatever its size.
inline constexpr uint64_t kLeftoverBytes = uint64_t{256} << 20;

/// Whether this starting process should sweep. While sweeps find nothing to do, only a few processes make
/// one.
bool sweep_is_due(Control& control);

/// Holds the sweeper's lock. If it cannot get that within `patience_ns`, its methods do nothing: the holder
/// may be a program that is stopped in a debugger.
class Sweeper {
 public:
  Sweeper(int directory, int control_fd, Control& control, uint64_t patience_ns);
  ~Sweeper();
  Sweeper(const Sweeper&) = delete;
  Sweeper& operator=(const Sweeper&) = delete;

  bool locked() const { return locked_; }

  /// Settles the segment created before `own`, and the next few in the directory.
  void sweep_a_little(SegmentName own);

  /// If the segment is dead and no tool is on its way to it: keeps it as a leftover if it has something to
  /// show, and else removes it.
  void settle(SegmentName name);

  /// Whether a collector has yet to finish the segment.
  bool awaits_collector(int segment_fd) const;

  /// Removes a segment, which the caller knows to be dead.
  void remove(SegmentName name);

  /// Removes a segment that never got its name, if its creator is gone.
  void settle_unborn(SegmentName name) const;

 private:
  Leftover* find(uint64_t id) const;
  void keep(Leftover newcomer);

  int directory_;
  int control_fd_;
  Control& control_;
  bool locked_;
  bool left_to_collector_ = false;
  bool found_work_ = false;
};

}  // namespace shmtrace::shm
