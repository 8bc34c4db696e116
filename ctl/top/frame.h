// What `top` shows for one interval.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ctl/report/breakdown.h"

namespace shmtrace::ctl {

struct Frame {
  struct Process {
    int32_t pid = 0;
    std::string name;
    bool running = false;
    double rate = 0;
    double ring_fill = 0;  ///< Of its fullest ring, from 0 to 1.
    uint64_t lost = 0;     ///< By the other sessions, ever.
    uint64_t missed = 0;   ///< By top, since it started.
  };
  struct Marker {
    int32_t pid = 0;
    std::string process;
    std::string name;
    double rate = 0;  ///< Here and in `count`, a span counts once.
    uint64_t count = 0;
    uint64_t ended = 0;  ///< The spans that ended in this interval, whose `durations` follow.
    trace::Histogram durations;
    GroupLabel group;
  };

  const Breakdown* breakdown = nullptr;  ///< Must be set before the frame is shown.
  uint64_t time = 0;
  std::vector<Process> processes;
  std::vector<Marker> markers;

  /// Busiest first.
  void sort();
  /// Both tables in full, or JSON Lines.
  std::string output(bool json) const;
  /// With a heading, and cut to fit a screen.
  std::vector<std::string> lines(size_t width, size_t height) const;
};

}  // namespace shmtrace::ctl
