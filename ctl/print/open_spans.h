// Pairs the ends of spans with their beginnings, thread by thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "collector/trace/event.h"

namespace shmtrace::ctl {

class OpenSpans {
 public:
  struct Place {
    size_t depth = 0;                    ///< How many spans are open around the event.
    std::optional<uint64_t> duration{};  ///< For an end whose beginning was seen.
  };

  /// Give it each event, in time order. An end closes its thread's innermost span of the same name.
  Place place(const collector::Event& event);

  /// After a gap, an end might be paired with another span's beginning. Tid 0 means all threads of the image.
  void forget(collector::Origin origin);

 private:
  struct Span {
    size_t name_hash;
    uint64_t begin;
  };

  std::map<collector::Origin, std::vector<Span>> threads_;
};

}  // namespace shmtrace::ctl
