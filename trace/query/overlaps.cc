// Detects recordings whose events of one image alternate.
#include "trace/query/overlaps.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "trace/model/fields.h"

namespace shmtrace::trace {
namespace {

/// Each trace converts ticks to time on its own, so two timestamps of one event may be this far apart.
constexpr uint64_t kSameEventNs = 10'000;

bool is_same_event(const Event& earlier, const Event& later) {
  return earlier.type == later.type && earlier.origin.tid == later.origin.tid &&
         later.time - earlier.time <= kSameEventNs;
}

}  // namespace

Overlaps::Identity Overlaps::identity_of(Origin process) const {
  const auto start = start_times_.find(process);
  return {reader_.info().host, reader_.as_recorded(process, reader_.recording()),
          start != start_times_.end() ? start->second : 0};
}

void Overlaps::add(const Record& record) {
  const auto* event = std::get_if<Event>(&record);
  if (event == nullptr) return;
  const EventClass& type = *event->type;
  const Origin process{event->origin.pid, 0, event->origin.image};
  // Notes and restated records may be dated long before the first event that a trace has kept.
  if (!is_note(type)) {
    if (!type.restated && event->time >= from_) add_own(*event, process);
  } else if (type.role == Role::kProcessStart) {
    start_times_[process] = number_of(*event, "start_time");
    by_process_.erase(process);
  }
  const bool is_last_switch = event->origin.tid == process.pid && type.role == Role::kThreadExit;
  if (!ends_image(type) && !is_last_switch) return;
  by_process_.clear();
  images_.erase(identity_of(process));
  start_times_.erase(process);
}

void Overlaps::add_own(const Event& event, Origin process) {
  Image*& image = by_process_[process];
  if (image == nullptr) image = &images_[identity_of(process)];
  const uint32_t recording = reader_.recording();
  if (image->recordings.empty()) {
    image->recordings.insert(recording);
  } else if (recording != image->last_recording &&
             (!image->recordings.insert(recording).second || is_same_event(image->last, event))) {
    if (!first_) first_ = {recording, image->last_recording, process.pid};
    overlapping_.insert({recording, image->last_recording});
  }
  image->last_recording = recording;
  image->last = {event.origin, event.time, event.type, {}};
}

std::vector<std::string> Overlaps::warnings() const {
  std::vector<std::string> warnings;
  if (first_) {
    const auto [one, other] = std::minmax(first_->one, first_->other);
    const std::string in_all =
        overlapping_.size() > 2 ? fmt::format(" ({} traces overlap)", base::format_count(overlapping_.size()))
                                : "";
    warnings.push_back(
        fmt::format("'{}' and '{}' hold process {} over the same time{}, so an event that is in both counts "
                    "twice; read them one at a time",
                    reader_.directory(one), reader_.directory(other), first_->pid, in_all));
  }
  if (const auto& twins = reader_.twin_chunks()) {
    warnings.push_back(fmt::format(
        "'{}' and '{}' are copies of one chunk, so each event in it counts twice; give only one of them",
        twins->first, twins->second));
  }
  return warnings;
}

}  // namespace shmtrace::trace
