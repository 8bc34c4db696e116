// Turns events into changes of each image's Heap, and that into figures by site.
#include "ctl/report/heap/heap_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/units.h"
#include "trace/model/fields.h"

namespace shmtrace::ctl {
namespace {

enum class Step : uint8_t { kNone, kAllocate, kRelease, kStartMoving, kMove, kStay };

// Checks the fields as well as the role, because a program may have markers of its own with these names.
Step step_of(const trace::EventClass& type) {
  using enum trace::Role;
  if (!trace::starts_with(type, trace::FieldRole::kBlock)) return Step::kNone;
  if (type.role == kFree) return Step::kRelease;
  // A sample's release may be by a realloc, which may fail.
  if (type.role == kReallocStart || type.role == kSampleFree) return Step::kStartMoving;
  if (type.role == kSampleKept) return Step::kStay;
  if (!trace::has_stack(type) || type.fields[1].role != trace::FieldRole::kSize) return Step::kNone;
  return type.role == kRealloc ? Step::kMove : Step::kAllocate;
}

}  // namespace

HeapReport::HeapReport(Feeding /*feeding*/, const trace::SelectedReader& reader, HeapOptions options)
    : reader_(reader), options_(std::move(options)), processes_(reader), finder_(options_.skipped) {}

HeapReport::HeapReport(trace::SelectedReader& reader, HeapOptions options)
    : HeapReport(kFedByCaller, reader, std::move(options)) {
  while (const trace::Record* record = reader.next()) add(*record);
  finish();
}

bool HeapReport::may_release(const trace::EventClass& type) {
  return step_of(type) != Step::kNone && step_of(type) != Step::kAllocate;
}

void HeapReport::add(const trace::Record& record) {
  if (!is_past_middle_ && trace::time_of(record) > options_.middle_ns) {
    is_past_middle_ = true;
    for (auto& [key, image] : images_) image.heap.mark_middle();
  }
  const auto* event = std::get_if<trace::Event>(&record);
  if (event == nullptr) {
    const auto& gap = std::get<trace::Gap>(record);
    if (gap.lost_markers()) lost_[trace::image_of(gap.origin)] += gap.count;
  } else if (trace::is_note(*event->type)) {
    processes_.add_note(*event);
    const auto image = images_.find(trace::image_of(event->origin));
    if (trace::ends_image(*event->type) && image != images_.end()) sum_sites(image->first, image->second);
  } else {
    events_ += trace::is_counted(*event->type) && !reader_.is_context() ? 1 : 0;
    add_heap_event(*event);
    if (!options_.on_change) return;
    if (const auto image = images_.find(trace::image_of(event->origin)); image != images_.end())
      options_.on_change(image->first, event->time, image->second.heap.live_bytes());
  }
}

void HeapReport::add_heap_event(const trace::Event& event) {
  const Step step = step_of(*event.type);
  if (step == Step::kNone) return;
  ImageState& image = images_[trace::image_of(event.origin)];
  // A session that takes `malloc:*` also gets the samples of any other, and must not count a block twice.
  const bool is_sample = trace::is_of_heap_sample(*event.type);
  if (is_sample && image.has_exact_events) return;
  image.has_exact_events = !is_sample;

  Heap& heap = image.heap;
  const uint64_t address = event.values[0].bits;
  const int32_t tid = event.origin.tid;
  if (step == Step::kRelease || step == Step::kStartMoving) {
    const bool is_known = step == Step::kRelease ? heap.release(address, event.time)
                                                 : heap.start_moving(tid, address, event.time);
    image.sums.late_releases += !is_known && is_past_middle_ && !reader_.is_context() ? 1 : 0;
    return;
  }
  if (step == Step::kStay) return heap.end_moving(tid, true);
  const uint64_t size = event.values[1].bits;
  // A realloc that returns null has failed, unless the size was 0: then it has freed the block.
  if (step == Step::kMove) heap.end_moving(tid, address == 0 && size != 0);
  if (address == 0 || reader_.is_context()) return;
  const uint64_t interval = is_sample ? trace::number_of(event, "interval") : 0;
  image.sums.sample_bytes = std::max(image.sums.sample_bytes, interval);
  heap.allocate(address, size, interval, event.stack, event.time);
}

void HeapReport::sum_sites(trace::ImageKey key, ImageState& image) {
  ProcessHeap& sums = image.sums;
  sums.pid = key.first;
  sums.image = key.second;
  sums.process = processes_.image(key);
  if (!is_past_middle_) image.heap.mark_middle();
  for (const auto& [stack, figures] : image.heap.take_stacks()) {
    const Site& site = finder_.site_of(stack);
    HeapRow own;
    own.HeapFigures::add(figures);
    if (!site.kept_by_runtime && sums.process.fate != trace::Image::Fate::kReplaced) own.leaked = own.live;
    if (options_.on_stack) options_.on_stack(sums, stack, own);

    const auto [place, is_new] = sums.sites.try_emplace({site.function, site.file, site.line});
    HeapRow& row = place->second;
    if (is_new) row.site = place->first;
    row.add(own);
    sums.total.add(own);
    if (own.leaked.blocks() != 0) row.leak_stacks.push_back({finder_.frames_of(stack), own.leaked});
    if (own.growth().bytes != 0) row.growth_stacks.push_back({finder_.frames_of(stack), own.growth()});
  }
  for (auto& [site, row] : sums.sites) {
    keep_largest(row.leak_stacks);
    keep_largest(row.growth_stacks);
  }
}

void HeapReport::finish() {
  for (auto& [key, image] : images_) {
    sum_sites(key, image);
    ProcessHeap& sums = image.sums;
    sums.doubtful = options_.is_cut_short || sums.process.frees_missed || lost_.contains(key) ||
                    image.heap.unseen_releases() != 0;
    if (!sums.sites.empty()) heaps_.push_back(std::move(sums));
  }
  images_.clear();
  std::ranges::stable_sort(heaps_, std::greater<>(),
                           [](const ProcessHeap& heap) { return heap.total.peak_bytes; });
}

void HeapReport::warn_of_doubts() const {
  using base::log_warning;
  uint64_t lost = 0;
  for (const auto& [process, count] : lost_) lost += count;
  // The gap of a missing chunk has a count of 0.
  const std::string how_many =
      lost != 0 ? fmt::format(" ({} lost)", base::count_of(lost, "event", "events")) : "";
  if (!lost_.empty()) log_warning(fmt::format("the trace has gaps{}, so its leaks may be false", how_many));
  if (options_.is_cut_short) log_warning("the selection may leave out releases, so the leaks may be false");
  if (processes_.any_image(&trace::Image::allocations_filtered))
    log_warning(
        "allocations were recorded with --filter or --sample, so the figures cover only some of them");
  if (processes_.any_image(&trace::Image::frees_missed)) {
    log_warning("malloc:free was off or filtered for part of the time, so the leaks may be false");
  } else if (lost_.empty() && !options_.is_cut_short && std::ranges::any_of(heaps_, &ProcessHeap::doubtful)) {
    log_warning(
        "some blocks were released behind the preload's back, as by sdallocx or an RTLD_DEEPBIND plugin, so "
        "the leaks may be false");
  }
  finder_.warn_of_misses();
}

}  // namespace shmtrace::ctl
