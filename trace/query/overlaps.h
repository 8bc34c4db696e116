// Finds traces that hold one process image over the same time, as two sessions' may, or the snapshots of
// release 0.1.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "trace/ctf/trace_reader.h"

namespace shmtrace::trace {

/// Two recordings overlap if their events of one image alternate. Memory grows with the images that are
/// alive at once.
class Overlaps {
 public:
  explicit Overlaps(const TraceReader& reader)
      : reader_(reader), is_possible_(reader.recording_count() > 1) {}

  /// Takes the reader's current record.
  void watch(const Record& record) {
    if (is_possible_) add(record);
  }
  /// For --from, before which events may be skipped.
  void ignore_before(uint64_t time) { from_ = time; }
  std::vector<std::string> warnings() const;

 private:
  /// The same in every recording of an image.
  struct Identity {
    std::string host;
    Origin process;
    uint64_t start_time = 0;  ///< Tells apart equal numbers from two shared-memory directories.
    auto operator<=>(const Identity&) const = default;
  };
  struct Image {
    std::set<uint32_t> recordings;  ///< Those that have had an event of it.
    uint32_t last_recording = 0;
    Event last;  ///< Without its values.
  };
  struct Overlap {
    uint32_t one;
    uint32_t other;
    int32_t pid;
  };

  void add(const Record& record);
  void add_own(const Event& event, Origin process);
  Identity identity_of(Origin process) const;

  const TraceReader& reader_;
  bool is_possible_;
  uint64_t from_ = 0;
  std::map<Origin, uint64_t> start_times_;  ///< By process, with tid 0.
  std::map<Identity, Image> images_;
  std::map<Origin, Image*> by_process_;  ///< Saves making an Identity for each event.
  std::optional<Overlap> first_;
  std::set<uint32_t> overlapping_;
};

}  // namespace shmtrace::trace
