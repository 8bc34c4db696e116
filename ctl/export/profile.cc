// Turns slices, allocations, lock waits and samples into weights on call paths.
#include "ctl/export/profile.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "shm/text.h"
#include "trace/model/fields.h"
#include "trace/model/heap_amount.h"

namespace shmtrace::ctl {
namespace {

// The memo of a slice that is not a wait for a lock.
constexpr uint64_t kNoPath = 0;

std::string lock_frame(const trace::Event& wait) {
  const std::string_view name = trace::text_of(wait, "name");
  return name.empty() ? fmt::format("[lock {:#x}]", trace::number_of(wait, trace::FieldRole::kLock))
                      : fmt::format("[lock {}]", name);
}

}  // namespace

Profile::Profile(Weight weight, Detail detail) : weight_(weight), detail_(detail) {
  name_id({"all", FrameKind::kProcess});
}

uint32_t Profile::name_id(Name name) {
  const auto [entry, is_new] = name_ids_.try_emplace(std::move(name), uint32_t(names_.size()));
  if (is_new) names_.push_back(&entry->first);
  return entry->second;
}

uint32_t Profile::name_id(const void* owner, const std::string& text, FrameKind kind) {
  const auto [entry, is_new] = names_by_owner_.try_emplace(owner);
  if (is_new) entry->second = name_id({text, kind});
  return entry->second;
}

uint32_t Profile::name_id(const trace::FunctionInfo& frame) {
  if (detail_ == Detail::kNames) return name_id(&frame, frame.name, FrameKind::kFunction);
  const auto [entry, is_new] = names_by_owner_.try_emplace(&frame);
  if (is_new)
    entry->second = name_id(Name{frame.name, FrameKind::kFunction, frame.module, frame.file, frame.line});
  return entry->second;
}

void Profile::add_count(uint32_t path, double count) {
  if (detail_ == Detail::kNames) return;
  if (path >= counts_.size()) counts_.resize(paths_.paths().size());
  counts_[path] += count;
}

uint32_t Profile::root_of(const std::string& process) {
  if (root_ == 0 || process != root_name_) {
    root_name_ = process;
    root_ = paths_.child(trace::PathTree::kRoot,
                         name_id({root_name_.empty() ? "[unknown]" : root_name_, FrameKind::kProcess}));
  }
  return root_;
}

uint32_t Profile::path_of(const std::string& process, const trace::Stack* stack) {
  const uint32_t root = root_of(process);
  if (stack == nullptr || stack->empty())
    return paths_.child(root, name_id({"[no stack]", FrameKind::kSpan}));
  KnownStack& known = known_stacks_[shm::hash_word(uintptr_t(stack) + root) % known_stacks_.size()];
  if (known.root != root || known.stack != stack) {
    known = {root, stack, root};
    for (auto frame = stack->rbegin(); frame != stack->rend(); ++frame)
      known.path = paths_.child(known.path, name_id(**frame));
  }
  return known.path;
}

void Profile::record(Thread& thread, const Event& event, const trace::TraceInfo& /*trace*/,
                     const trace::CallTree::Slice* /*ended*/) {
  first_time_ = std::min(first_time_, last_time_ = event.time);
  if (weight_ != Weight::kBytes || trace::number_of(event, trace::FieldRole::kBlock) == 0) return;
  const uint64_t size = trace::number_of(event, trace::FieldRole::kSize);
  if (!trace::is_of_heap_sample(*event.type)) {
    exact_heaps_.insert(trace::image_of(event.origin));
    add_stack(thread.process->name, event.stack, size, false);
    add_count(path_of(thread.process->name, event.stack), 1);
  } else if (!exact_heaps_.contains(trace::image_of(event.origin))) {
    const trace::HeapAmount amount = trace::HeapAmount::of_block(size, trace::number_of(event, "interval"));
    add_stack(thread.process->name, event.stack, amount.bytes, true);
    add_count(path_of(thread.process->name, event.stack), amount.fractional_blocks);
  }
}

void Profile::sample(Thread& thread, const Event& /*event*/, const Sample& sample) {
  if (weight_ != (sample.is_off_cpu ? Weight::kOffCpu : Weight::kOnCpu)) return;
  add_stack(thread.process->name, sample.stack, sample.duration_ns, false);
  add_count(path_of(thread.process->name, sample.stack), 1);
}

void Profile::add_stack(const std::string& process, const trace::Stack* stack, uint64_t bytes,
                        bool is_estimate) {
  is_estimate_ |= is_estimate;
  if (bytes == 0) return;
  const uint32_t path = path_of(process, stack);
  paths_[path].self += bytes;
}

// A slice's memo is its path. When summing time, a thread's memo is the time up to which it has been counted;
// as in `report`, counting stops at the thread's last event, and a slice's second memo is the number of spans
// in its path. When summing waits, that is the time at which it began or resumed.
void Profile::begin(Thread& thread, Slice& slice, const Edge& edge) {
  if (weight_ == Weight::kTime) {
    uint32_t parent =
        thread.depth == 0 ? root_of(thread.process->name) : thread.slices[thread.depth - 1].memo;
    if (thread.depth != 0) paths_[parent].self += thread.last_time - thread.memo;
    thread.memo = thread.last_time;
    const FrameKind kind = trace::is_call(slice.type->kind) ? FrameKind::kFunction : FrameKind::kSpan;
    slice.second_memo = thread.depth == 0 ? 0 : thread.slices[thread.depth - 1].second_memo;
    if (kind == FrameKind::kSpan && slice.second_memo < trace::PathTree::kMostNestedSpans) {
      ++slice.second_memo;
    } else if (kind == FrameKind::kSpan && name_of(paths_[parent]).kind == FrameKind::kSpan) {
      parent = paths_[parent].parent;
    }
    slice.memo = paths_.child(parent, name_id(slice.type, slice.type->name, kind));
  } else if (weight_ == Weight::kLockWait && slice.type->role == trace::Role::kLockWait) {
    slice.second_memo = edge.time;
    if (edge.event == nullptr) return;
    slice.memo = path_of(thread.process->name, edge.event->stack);
    // A program may have millions of unnamed locks, which must not use up the paths.
    if (paths_.paths().size() < trace::PathTree::kMaxPaths / 4)
      slice.memo = paths_.child(slice.memo, name_id({lock_frame(*edge.event), FrameKind::kSpan}));
    add_count(uint32_t(slice.memo), 1);
  }
}

void Profile::end(Thread& thread, Slice& slice, const Edge& edge) {
  if (weight_ == Weight::kTime) {
    // The innermost slice is not this one if that has been set aside.
    paths_[thread.slices.back().memo].self += thread.last_time - thread.memo;
    thread.memo = thread.last_time;
  } else if (slice.memo != kNoPath) {
    paths_[slice.memo].self += edge.time - slice.second_memo;
  }
}

void Profile::end_aside(Thread& thread, Slice& slice, uint32_t /*track*/, const Edge& edge) {
  end(thread, slice, edge);
}

// Async spans overlap the threads' time, so they stand apart, under a frame of their own.
void Profile::end_async(Thread& thread, uint32_t /*track*/, const EventClass& type, const Edge& edge) {
  if (weight_ != Weight::kTime || edge.whole->unpaired != trace::CallTree::Unpaired::kNo) return;
  const uint32_t group = paths_.child(root_of(thread.process->name), name_id({"[async]", FrameKind::kSpan}));
  const uint32_t path = paths_.child(group, name_id(&type, type.name, FrameKind::kSpan));
  paths_[path].self += edge.whole->end - edge.whole->begin;
}

bool Profile::lacks_weight() const {
  return std::ranges::all_of(paths_.paths(), [](const Path& path) { return path.self == 0; });
}

void Profile::finish() {
  paths_.sum_totals();
  if (is_estimate_)
    base::log_info("the bytes are estimates, since the trace was recorded with --sample-bytes");
  if (const std::string warning = paths_.warning(); !warning.empty()) base::log_warning(warning);
  std::vector<uint32_t> rank(names_.size());  // Each name's place in alphabetical order.
  uint32_t next_rank = 0;
  for (const auto& [name, id] : name_ids_) rank[id] = next_rank++;
  const auto has_weight = [&](uint32_t path) { return paths_[path].total != 0; };
  const auto by_name = [&](uint32_t a, uint32_t b) { return rank[paths_[a].name] < rank[paths_[b].name]; };
  write(paths_.paths(), paths_.depth_first(has_weight, by_name));
}

}  // namespace shmtrace::ctl
