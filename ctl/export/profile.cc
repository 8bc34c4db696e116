#include "ctl/export/profile.h"

#include <algorithm>
#include <bit>

#include "base/log.h"
#include "base/number.h"
#include "base/units.h"
#include "shm/text.h"
#include "trace/model/fields.h"

namespace shmtrace::ctl {
namespace {

// A slice's memo when it is no wait for a lock.
constexpr uint64_t kNoPath = 0;

std::string lock_frame(const trace::Event& wait) {
  std::string text = "[lock ";
  text += trace::text_of(wait, "name");
  if (trace::text_of(wait, "name").empty())
    base::append_number(text += "0x", trace::number_of(wait, trace::FieldRole::kLock), 16);
  return text + "]";
}

}  // namespace

Profile::Profile(Weight weight) : weight_(weight), paths_(1), slots_(1024) {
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

uint32_t& Profile::slot_of(uint32_t parent, uint32_t name) {
  size_t at = shm::hash_index(shm::hash_word(uint64_t{parent} << 32 | name), std::countr_zero(slots_.size()));
  while (slots_[at] != 0 && (paths_[slots_[at]].parent != parent || paths_[slots_[at]].name != name))
    at = (at + 1) & (slots_.size() - 1);
  return slots_[at];
}

uint32_t Profile::child(uint32_t parent, uint32_t name) {
  uint32_t& slot = slot_of(parent, name);
  if (slot != 0) return slot;
  // There is always room for a process, since the root itself has no line.
  if ((paths_.size() >= kMaxPaths && parent != 0) || paths_[parent].depth >= kMaxDepth) {
    hit_limit_ = true;
    return parent;
  }
  const uint32_t added = slot = uint32_t(paths_.size());
  paths_.push_back({.parent = parent, .name = name, .depth = paths_[parent].depth + 1});
  if (2 * paths_.size() > slots_.size()) {
    slots_.assign(2 * slots_.size(), 0);
    for (uint32_t index = 1; index <= added; ++index)
      slot_of(paths_[index].parent, paths_[index].name) = index;
  }
  return added;
}

uint32_t Profile::root_of(const Process& process) {
  if (root_ == 0 || process.name != root_name_) {
    root_name_ = process.name;
    root_ = child(0, name_id({root_name_.empty() ? "[unknown]" : root_name_, FrameKind::kProcess}));
  }
  return root_;
}

uint32_t Profile::path_of(const Process& process, const trace::Stack* stack) {
  const uint32_t root = root_of(process);
  if (stack == nullptr || stack->empty()) return child(root, name_id({"[no stack]", FrameKind::kSpan}));
  KnownStack& known = known_stacks_[shm::hash_word(uintptr_t(stack) + root) % known_stacks_.size()];
  if (known.root != root || known.stack != stack) {
    known = {root, stack, root};
    for (auto frame = stack->rbegin(); frame != stack->rend(); ++frame)
      known.path = child(known.path, name_id(*frame, (*frame)->name, FrameKind::kFunction));
  }
  return known.path;
}

void Profile::record(Thread& thread, const Event& event, const trace::TraceInfo& /*trace*/,
                     std::optional<uint64_t> /*duration*/) {
  if (weight_ != Weight::kBytes || trace::number_of(event, trace::FieldRole::kBlock) == 0) return;
  if (const uint64_t size = trace::number_of(event, trace::FieldRole::kSize); size != 0) {
    const uint32_t path = path_of(*thread.process, event.stack);
    paths_[path].self += size;
  }
}

// For time, a slice's memo is its path, and a thread's the time up to which it has been counted. As in
// `report`, that ends at the thread's last event. For a wait, the second memo is when it began or resumed.
void Profile::begin(Thread& thread, Slice& slice, const Edge& edge) {
  if (weight_ == Weight::kTime) {
    const uint32_t parent =
        thread.depth == 0 ? root_of(*thread.process) : thread.slices[thread.depth - 1].memo;
    if (thread.depth != 0) paths_[parent].self += thread.last_time - thread.memo;
    thread.memo = thread.last_time;
    const FrameKind kind = trace::is_call(slice.type->kind) ? FrameKind::kFunction : FrameKind::kSpan;
    slice.memo = child(parent, name_id(slice.type, slice.type->name, kind));
  } else if (weight_ == Weight::kLockWait && slice.type->role == trace::Role::kLockWait) {
    slice.second_memo = edge.time;
    if (edge.event == nullptr) return;
    slice.memo = path_of(*thread.process, edge.event->stack);
    // Locks without a name may be countless.
    if (paths_.size() < kMaxPaths / 4)
      slice.memo = child(slice.memo, name_id({lock_frame(*edge.event), FrameKind::kSpan}));
  }
}

void Profile::end(Thread& thread, Slice& slice, const Edge& edge) {
  if (weight_ == Weight::kTime) {
    paths_[slice.memo].self += thread.last_time - thread.memo;
    thread.memo = thread.last_time;
  } else if (slice.memo != kNoPath) {
    paths_[slice.memo].self += edge.time - slice.second_memo;
  }
}

std::vector<uint32_t> Profile::sorted_paths() const {
  std::vector<uint32_t> rank(names_.size());
  uint32_t next_rank = 0;
  for (const auto& [name, id] : name_ids_) rank[id] = next_rank++;
  std::vector<uint32_t> siblings;
  for (uint32_t index = 1; index < paths_.size(); ++index) {
    if (paths_[index].total != 0) siblings.push_back(index);
  }
  // By parent, then backwards by name, which the stack below turns round.
  std::sort(siblings.begin(), siblings.end(), [&](uint32_t a, uint32_t b) {
    return std::pair(paths_[a].parent, rank[paths_[b].name]) <
           std::pair(paths_[b].parent, rank[paths_[a].name]);
  });
  std::vector<uint32_t> order;
  for (std::vector<uint32_t> pending{0}; !pending.empty();) {
    const uint32_t parent = order.emplace_back(pending.back());
    pending.pop_back();
    auto at = std::partition_point(siblings.begin(), siblings.end(),
                                   [&](uint32_t index) { return paths_[index].parent < parent; });
    for (; at != siblings.end() && paths_[*at].parent == parent; ++at) pending.push_back(*at);
  }
  return order;
}

bool Profile::lacks_weight() const {
  return std::ranges::all_of(paths_, [](const Path& path) { return path.self == 0; });
}

void Profile::finish() {
  slots_ = std::vector<uint32_t>();
  // A path comes after its parent.
  for (size_t index = paths_.size() - 1; index != 0; --index) {
    Path& path = paths_[index];
    paths_[path.parent].total += path.total += path.self;
  }
  if (hit_limit_) {
    base::log_warning("there are more than " + base::format_count(kMaxPaths) +
                      " call paths, or some are deeper than " + base::format_count(kMaxDepth) +
                      "; the rest are counted as their callers");
  }
  write(paths_, sorted_paths());
}

}  // namespace shmtrace::ctl
