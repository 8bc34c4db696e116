// Writes the unwind table of a module's pads, so that a signal's handler can unwind from within one.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace shmtrace::collector {

/// To an unwinder, a pad is a frame that was called from the instruction for which it stands. The function's
/// own table then does the rest, and its handlers and destructors run.
class PadFrames {
 public:
  /// All offsets are in the pads, and must not fall.
  void begin_pad(uint32_t offset) { pads_.push_back({offset, rows_.size()}); }
  /// From `offset` on, the registers are as at `address` in the module, but `pushed` more bytes are on the
  /// stack.
  void mark(uint32_t offset, uint64_t address, uint32_t pushed) {
    rows_.push_back({offset, pushed, address});
  }

  /// Adds .eh_frame and .eh_frame_hdr to `code`, and returns the offset of the latter.
  uint32_t append_to(std::string& code, std::vector<uint32_t>& fixups) const;

 private:
  struct Pad {
    uint32_t offset;
    size_t first_row;
  };
  struct Row {
    uint32_t offset;
    uint32_t pushed;
    uint64_t address;
  };

  void append_rows(size_t pad, std::string& code, std::vector<uint32_t>& fixups) const;

  std::vector<Pad> pads_;
  std::vector<Row> rows_;
};

}  // namespace shmtrace::collector
