// Joins the chunks of a rotated trace: drops the restated beginnings of spans and calls that were read
// already.
#pragma once

#include <map>

#include "trace/ctf/record.h"

namespace shmtrace::trace {

/// Each chunk that describes a process also restates what is open in it. Only the first of those chunks that
/// is read tells anything new, and then the first after missing chunks.
class ChunkSeams {
 public:
  /// Give it every gap, note and restated event. True if the record, which is from that part of the trace, is
  /// to be dropped.
  bool is_repeat(const Record& record, size_t part) {
    if (const auto* gap = std::get_if<Gap>(&record)) {
      if (gap->cause == "missing_chunk") first_parts_.erase(gap->origin);
      return false;
    }
    const Event& event = std::get<Event>(record);
    const EventClass& type = *event.type;
    const Origin image{event.origin.pid, 0, event.origin.image};
    if (type.role == Role::kProcessStart) first_parts_.try_emplace(image, part);
    if (ends_image(type)) first_parts_.erase(image);
    return type.restated && is_begin(type.kind) &&
           first_parts_.try_emplace(image, part).first->second != part;
  }

 private:
  std::map<Origin, size_t> first_parts_;  ///< By process image, with tid 0.
};

}  // namespace shmtrace::trace
