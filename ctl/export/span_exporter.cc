// Gives spans their ids, and works out their figures when they end.
#include "ctl/export/span_exporter.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/units.h"
#include "shm/text.h"

namespace shmtrace::ctl {

SpanExporter::SpanExporter(const ExportRequest& request)
    : reader_(request.reader),
      earlier_(request.earlier),
      clock_offset_(uint64_t(request.info.clock_offset_ns)) {}

void SpanExporter::note(Thread& thread, const Event& event) { clear_outdated_memos(thread, event); }

uint32_t SpanExporter::add_span(Thread& thread, const Edge& edge) {
  if (spare_numbers_.empty()) {
    spare_numbers_.push_back(uint32_t(spans_.size()));
    spans_.emplace_back();
  }
  const uint32_t number = spare_numbers_.back();
  spare_numbers_.pop_back();
  const Event& event = *edge.event;
  Span& added = spans_[number];
  if (added.type != event.type) {
    const auto [entry, is_new] = names_.try_emplace(event.type);
    if (is_new) entry->second = {shm::hash_bytes(event.type->name), encode_name(*event.type)};
    added.type = event.type;
    added.name = &entry->second;
  }
  added.begin = edge.time;
  added.fields.clear();
  added.off_at_begin = thread.clock.off_until(edge.time);
  added.is_clipped = edge.remark == trace::kClipped;

  if (last_thread_.origin != event.origin || last_thread_.hash == 0) {
    const uint64_t ids = uint64_t(thread.process->pid) << 32 | uint32_t(thread.tid);
    last_thread_ = {event.origin, scramble(shm::hash_bytes(reader_.host()) + ids), reader_.clock_shift()};
  }
  const uint64_t time = (event.moved_from != 0 ? event.moved_from : edge.time) - last_thread_.clock_shift;
  // A coarse clock gives several beginnings one time, so those are counted.
  thread.begun_at_once = std::exchange(thread.last_begin, time) == time ? thread.begun_at_once + 1 : 0;
  added.id = std::max<uint64_t>(
      scramble(scramble(last_thread_.hash + added.name->hash + thread.begun_at_once) + time), 1);
  open(thread, number, event);
  return number;
}

void SpanExporter::remove_span(Thread& thread, uint32_t number, const Edge& edge) {
  const trace::CallTree::Slice& slice = *edge.whole;
  const Span& ended = spans_[number];
  Ending ending{.slice = slice,
                .event = edge.event,
                .fields = edge.event,
                .remark = "",
                .off = {},
                .is_wanted = !is_early()};
  if (edge.event != nullptr && (trace::is_call(edge.event->type->kind) || ending.has_left_stack()))
    ending.fields = nullptr;
  if (ended.is_clipped || edge.remark == trace::kClipped) ending.remark = "clipped";
  if (slice.guessed) ending.remark = "guessed";
  if (slice.inherited) ending.remark = "inherited";
  // A span that has left its thread has no one state.
  if (thread.clock.has_switched() && edge.event != nullptr && !slice.is_async && !ending.has_left_stack()) {
    ending.off = thread.clock.off_until(slice.end).since(ended.off_at_begin, ending.duration());
  }
  if (has_run_out_ && earlier_.are_all_chunks()) {
    ++still_open_;
    ending.is_wanted = false;
  } else if (ending.is_wanted && slice.unpaired != trace::CallTree::Unpaired::kNo) {
    ++unpaired_;
    ending.is_wanted = false;
  }
  written_ += ending.is_wanted ? 1 : 0;
  close(thread, number, ending);
  spare_numbers_.push_back(number);
}

void SpanExporter::begin(Thread& thread, Slice& slice, const Edge& edge) {
  if (edge.event != nullptr) slice.memo = add_span(thread, edge);
}

void SpanExporter::complete(Thread& thread, Slice& slice, const Edge& edge) {
  remove_span(thread, uint32_t(slice.memo), edge);
}

void SpanExporter::begin_async(Thread& thread, uint32_t track, const EventClass& /*type*/, const Edge& edge) {
  async_by_track_[track] = add_span(thread, edge);
}

void SpanExporter::end_async(Thread& thread, uint32_t track, const EventClass& /*type*/, const Edge& edge) {
  remove_span(thread, async_by_track_.at(track), edge);
}

void SpanExporter::finish() {
  if (unpaired_ != 0)
    base::log_warning(
        fmt::format("{} left out, since no end was paired; 'shmtrace report' has the names and causes",
                    base::count_of(unpaired_, "async span is", "async spans are")));
  if (still_open_ != 0)
    base::log_info(fmt::format("{} still open; a span is exported with the chunk in which it ends",
                               base::count_of(still_open_, "span is", "spans are")));
  if (written_ + unpaired_ + still_open_ == 0) base::log_info("the selection has no spans or functions");
}

}  // namespace shmtrace::ctl
