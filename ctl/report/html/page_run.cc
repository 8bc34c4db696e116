// Gives each record to the parts of the page that need it. add() runs for every event.
#include "ctl/report/html/page_run.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "ctl/report/analysis.h"
#include "ctl/report/time/counter_values.h"
#include "ctl/report/time/remarks.h"
#include "trace/model/fields.h"
#include "trace/model/sample.h"

namespace shmtrace::ctl::html {
namespace {

constexpr size_t kMostSeries = 1000;
constexpr size_t kMostPrograms = 8;
constexpr size_t kMostThreadRows = 200;

trace::Selection with_context(trace::Selection selection) {
  selection.with_switches = true;
  selection.is_needed = [](const trace::EventClass& type) {
    return LockReport::changes_holders(type) || HeapReport::may_release(type);
  };
  return selection;
}

}  // namespace

void Trouble::add(const TimeAxis& axis, uint64_t time, uint64_t more) {
  ++times;
  amount += more;
  largest = std::max(largest, more);
  when.add(axis, time, double(more));
}

PageRun::PageRun(const trace::Selection& selection, const Breakdown& breakdown)
    : directories(selection.directories),
      reader(with_context(selection)),
      groups(breakdown.fields()),
      others(breakdown, groups),
      locks(reader, [this](trace::Origin waiter, const auto& lock, uint64_t ns,
                           const auto& holders) { add_lock_wait(waiter, lock, ns, holders); }),
      heap(HeapReport::kFedByCaller, reader,
           {.is_cut_short = !selection.to.empty(),
            .on_stack = [this](const auto& owner, const auto* stack,
                               const auto& figures) { add_heap_stack(owner, stack, figures); },
            .on_change = [this](trace::ImageKey image, uint64_t time,
                                uint64_t bytes) { add_heap_level(image, time, bytes); }}),
      counts_switches_(!selection.chooses_events()) {}

[[gnu::always_inline]] inline PageRow& PageRun::row_of(uint32_t subject, uint32_t group) {
  PageRow*& row =
      group == trace::Groups::kNone ? subjects_[subject].row : grouped_[uint64_t{subject} << 32 | group];
  if (row == nullptr) [[unlikely]] {
    row = &rows.emplace_back();
    row->subject = subject;
    row->group = group;
  }
  return *row;
}

void PageRun::read() {
  while (const trace::Record* record = reader.next()) {
    const auto* event = std::get_if<trace::Event>(record);
    event != nullptr ? add(*event, *record) : add_gap(std::get<trace::Gap>(*record), *record);
  }
  tree_.finish();
  waterfalls.finish();
  locks.finish();
  heap.finish();
  // Coroutines that happen to end in order only look recursive.
  for (const uint32_t number : tree_.suspended())
    row_of(number, trace::Groups::kNone).total_ns += subjects_[number].nested_ns;
  for (PageRow& row : rows) {
    const trace::CallTree::Subject& named = subject(row.subject);
    row.key = {
        named.name, named.is_function ? RowKey::Kind::kFunction : RowKey::Kind::kSpan, {groups, row.group}};
  }
  std::vector<TimeRow> counts;
  counts.reserve(rows.size());
  for (const PageRow& row : rows) counts.push_back({row.key, row.calls, row.guessed});
  lone_ends = lone_ends_.findings(counts);
}

int PageRun::warn() {
  uint64_t lost = 0;
  for (const auto& [cause, trouble] : losses) lost += trouble.amount;
  if (lost != 0) log_warning(fmt::format("{}, so the page's figures are too low", events_lost(lost)));
  tell_of_lone_ends(lone_ends, "the trace");
  if (events == 0) log_info("no event is selected, so the page has only its summary");
  unpaired_.warn(tree_);
  if (groups.has_overflowed()) log_warning(Breakdown::overflow_warning());
  return reader.finish();
}

void PageRun::begin(const trace::Event& event) {
  if (spare_tags_.empty()) {
    open_.emplace_back();
    spare_tags_.push_back(uint32_t(open_.size()));
  }
  const uint32_t tag = spare_tags_.back();
  spare_tags_.pop_back();
  tree_.set_tag(tag);
  const uint32_t number = tree_.begun_subject();
  if (number >= subjects_.size()) subjects_.resize(number + 1);
  KnownSubject& known = subjects_[number];
  Flame& time = flame(FlameKind::kTime);
  if (known.flame_name == 0) [[unlikely]] {
    known.is_function = subject(number).is_function;
    known.flame_name =
        time.name_id(subject(number).name, known.is_function ? Flame::Kind::kFunction : Flame::Kind::kSpan);
  }
  if (!known.is_function && !event.values.empty()) tree_.keep_fields(event);

  ThreadLog& thread = waterfalls.thread_of(event.origin);
  if (thread.flame_root == 0) [[unlikely]]
    thread.flame_root = time.root_of(processes.thread_of(event.origin).process->name);
  const uint64_t parent_tag = tree_.begun_parent_tag();
  Open open = parent_tag != 0 ? open_[parent_tag - 1] : Open{thread.flame_root};
  // Async spans overlap the threads' time, so they stand apart.
  if (event.type->role == trace::Role::kAsyncBegin) [[unlikely]]
    open.path = time.child(open.path, time.name_id("[async]", Flame::Kind::kSpan));
  if (!known.is_function && open.spans++ >= trace::PathTree::kMostNestedSpans) [[unlikely]]
    open.path = time.parent_of(open.path);
  if (std::exchange(known.last_parent, open.path) != open.path)
    known.last_path = time.child(open.path, known.flame_name);
  open.path = known.last_path;
  open.group = groups.is_used() ? groups.group_of(event) : trace::Groups::kNone;
  open_[tag - 1] = open;
  waterfalls.begin(thread, tag, number, event);
}

// The figures are those of TimeReport.
void PageRun::end(const trace::CallTree::Slice& slice, const trace::Event* ending) {
  spare_tags_.push_back(uint32_t(slice.tag));
  const Open& open = open_[slice.tag - 1];
  const bool is_function = subjects_[slice.subject].is_function;
  const ThreadLog::Delays* delays = waterfalls.end(slice, ending, is_function);
  if (unpaired_.add(slice)) [[unlikely]] {
    ++unpaired;
    return;
  }
  const uint64_t duration = slice.end - slice.begin;
  flame(FlameKind::kTime).add(open.path, slice.is_async ? duration : slice.self_ns);
  const uint32_t group =
      ending != nullptr && groups.is_used() ? groups.group_of(*ending, open.group) : open.group;
  PageRow& row = row_of(slice.subject, group);
  row.self_ns += slice.self_ns;
  if (slice.outermost || (group != trace::Groups::kNone && !is_function)) {
    row.total_ns += duration;
    if (delays != nullptr) {
      row.known_cpu_ns += duration;
      row.off.preempted_ns += delays->off.preempted_ns;
      row.off.asleep_ns += delays->off.asleep_ns;
    }
  } else {
    subjects_[slice.subject].nested_ns += duration;
  }
  if (slice.inherited) return;
  ++row.calls;
  row.guessed += slice.guessed ? 1 : 0;
  row.durations.add(duration);
  row.latencies.add(axis, slice.end, duration, latency_room_);
}

[[gnu::always_inline]] inline void PageRun::add(const trace::Event& event, const trace::Record& record) {
  now_ = std::max(now_, event.time);
  if (event.type->role != trace::Role::kNone && !add_special(event, record)) [[unlikely]]
    return;
  axis.advance(now_);
  const bool is_context = reader.is_context();
  events += is_context ? 0 : 1;
  const shm::MarkerKind kind = event.type->kind;
  if (const trace::CallTree::Slice* slice = tree_.add(event)) {
    end(*slice, &event);
  } else if (trace::is_begin(kind)) {
    begin(event);
  } else if (trace::is_counter(event)) {
    add_counter(event);
  } else if (kind == shm::MarkerKind::kEnd) {
    lone_ends_.add(event, tree_);
  } else if (!trace::is_end(kind)) {
    others.add(event, is_context);
  }
}

bool PageRun::add_special(const trace::Event& event, const trace::Record& record) {
  const trace::EventClass& type = *event.type;
  if (trace::is_note(type)) {
    add_note(event, record);
    return false;
  }
  axis.advance(now_);
  if (trace::is_stall(type)) {
    add_stall(event);
    return false;
  }
  if (trace::is_of_kernel(type)) {
    events += reader.is_context() || (trace::is_switch(type) && !counts_switches_) ? 0 : 1;
    trace::is_switch(type) ? waterfalls.add_switch(event) : add_sample(event);
    return false;
  }
  if (type.role == trace::Role::kFlow) waterfalls.pass_flow(event);
  if (trace::is_of_heap(type)) heap.add(record);
  if (trace::is_of_lock(type)) {
    has_locks_ = true;
    locks.add(record);
    if (type.role == trace::Role::kLockWait && trace::is_begin(type.kind))
      wait_stacks_[event.origin] = event.stack;
  }
  return true;
}

// LockReport and HeapReport keep every process whose notes they are given. To bound memory, they get notes
// only once the trace has had locks, or of a process that has allocated.
void PageRun::add_note(const trace::Event& note, const trace::Record& record) {
  const trace::Role role = note.type->role;
  const trace::ImageKey image = trace::image_of(note.origin);
  tree_.add(note);
  processes.add_note(note);
  if (role == trace::Role::kProcessStart || role == trace::Role::kThreadName) waterfalls.rename(note);
  if (role == trace::Role::kProcessStart && programs.size() < kMostPrograms)
    programs.emplace(trace::text_of(note, "name"));
  if (role == trace::Role::kFreesMissed || role == trace::Role::kFiltered) heap.add(record);
  is_filtered |= role == trace::Role::kFiltered;
  if (!trace::ends_image(*note.type)) return;
  if (const auto signal = int(trace::number_of(note, "signal"));
      signal != 0 && ++killed_count <= kMostPrograms)
    killed.push_back(
        {processes.image(image).name, image.first, fmt::format("{} ({})", signal, strsignal(signal))});
  if (has_locks_) locks.add(record);
  if (heap_owners_.contains(image)) heap.add(record);
  waterfalls.end_image(note);
  counter_by_class_.erase(counter_by_class_.lower_bound({image, nullptr}),
                          counter_by_class_.lower_bound({{image.first, image.second + 1}, nullptr}));
}

void PageRun::add_gap(const trace::Gap& gap, const trace::Record& record) {
  axis.advance(now_ = std::max(now_, gap.begin));
  losses[gap.cause].add(axis, now_, gap.count);
  tree_.cut(gap);
  locks.add(record);
  heap.add(record);
}

// As in `report`, a stall is no child: its time stays with the span around it.
void PageRun::add_stall(const trace::Event& event) {
  ThreadLog& thread = waterfalls.thread_of(event.origin);
  const uint64_t begin = std::exchange(thread.stall_begin, trace::is_begin(event.type->kind) ? now_ : 0);
  if (begin == 0 || trace::is_begin(event.type->kind)) return;
  stalls.add(axis, begin, now_ - begin);
  thread.stall_ns += now_ - begin;
  thread.add({begin, now_, 0, thread.tid, 0, Bar::Kind::kStall});
}

void PageRun::add_sample(const trace::Event& event) {
  if (reader.is_context()) return;
  const trace::Sample sample = trace::sample_of(event);
  Flame& graph = flame(sample.is_off_cpu ? FlameKind::kAsleep : FlameKind::kOnCpu);
  const trace::Process& process = *processes.thread_of(event.origin.pid, event.origin.tid).process;
  if (programs.size() < kMostPrograms && !process.name.empty()) programs.insert(process.name);
  graph.add(graph.path_of(graph.root_of(process.name), sample.stack), sample.duration_ns);
  ThreadLog& thread = waterfalls.thread_of(event.origin);
  const auto frame = std::ranges::find_if(
      *sample.stack, [](const trace::FunctionInfo* each) { return each->name != shm::names::kKernelFrame; });
  if (thread.open.empty() || frame == sample.stack->end()) return;
  const uint32_t name = waterfalls.text_id((sample.is_off_cpu ? "slept in " : "ran ") + (*frame)->name);
  thread.add({now_ - std::min(now_, sample.duration_ns), now_, name, thread.tid, 0, Bar::Kind::kSample});
}

void PageRun::add_counter(const trace::Event& event) {
  const auto [entry, is_new] = counter_by_class_.try_emplace({trace::image_of(event.origin), event.type});
  if (is_new) {
    // Two sites of one counter may have classes of their own.
    for (auto other = counter_by_class_.lower_bound({entry->first.first, nullptr});
         other != counter_by_class_.end() && other->first.first == entry->first.first; ++other) {
      if (other != entry && other->first.second->name == event.type->name) entry->second = other->second;
    }
    if (entry->second == nullptr && counters.size() < kMostSeries)
      entry->second = &counters.emplace_back(
          Series{event.type->name, processes.thread_of(event.origin).process->name, event.origin.pid, {}});
    series_left_out += entry->second == nullptr ? 1 : 0;
  }
  if (entry->second != nullptr)
    entry->second->values.add(
        axis, now_, double(CounterValues::Value{event.type->fields[0].type, event.values[0].bits}.number()));
}

void PageRun::add_lock_wait(trace::Origin waiter, const LockReport::Key& lock, uint64_t ns,
                            const LockReport::Holders& holders) {
  const std::string name = locks.name_of(lock);
  Flame& graph = flame(FlameKind::kLocks);
  const auto stack = wait_stacks_.extract(waiter);
  const uint32_t path = graph.path_of(graph.root_of(processes.thread_of(waiter).process->name),
                                      stack ? stack.mapped() : nullptr);
  // A program may have millions of unnamed locks, which must not use up the paths.
  graph.add(name.starts_with("0x")
                ? path
                : graph.child(path, graph.name_id(fmt::format("[lock {}]", name), Flame::Kind::kSpan)),
            ns);

  ThreadLog& thread = waterfalls.thread_of(waiter);
  thread.lock_wait_ns += ns;
  if (thread.open.empty()) return;
  thread.add({now_ - ns, now_, waterfalls.text_id("waits for " + name), thread.tid, 0, Bar::Kind::kLockWait});
  if (holders.empty()) return;
  // The trace says for how long each held it during the wait. The one that held it longest is drawn from its
  // start.
  const auto [party, held_ns] = longest_first(holders).front();
  const uint32_t text = waterfalls.text_id(fmt::format("holds {} in {}", name, party.second->text()));
  thread.add({now_ - ns, now_ - ns + std::min(ns, held_ns), text, party.first, 0, Bar::Kind::kHolding});
}

void PageRun::add_heap_level(trace::ImageKey image, uint64_t time, uint64_t bytes) {
  const auto [entry, is_new] = heap_owners_.try_emplace(image);
  HeapOwner& owner = entry->second;
  if (is_new) {
    owner.name = processes.image(image).name;
    if (heaps.size() < kMostSeries)
      owner.series = &heaps.emplace_back(Series{"heap", owner.name, image.first, {}});
  }
  if (owner.series != nullptr) owner.series->values.add(axis, time, double(bytes));
}

void PageRun::add_heap_stack(const ProcessHeap& owner, const trace::Stack* stack, const HeapRow& figures) {
  for (const auto& [kind, bytes] : {std::pair(FlameKind::kAllocated, figures.allocated.bytes),
                                    {FlameKind::kPeak, figures.peak_bytes},
                                    {FlameKind::kLeaked, figures.leaked.bytes}}) {
    Flame& graph = flame(kind);
    if (bytes != 0)
      graph.add(graph.path_of(graph.root_of(process_name({owner.pid, owner.image})), stack), bytes);
  }
}

void PageRun::add_thread(const ThreadLog& thread) {
  if (!thread.clock.has_switched()) return;
  const uint64_t end = thread.clock.has_exited() ? thread.last_switch : reader.end_time(now_);
  threads.push_back({processes.thread_name(thread.recording, thread.pid, thread.tid), thread.pid, thread.tid,
                     end - std::min(end, thread.first_switch), thread.clock.off_until(end), thread.switches});
  if (threads.size() < 2 * kMostThreadRows) return;
  std::ranges::stable_sort(threads, std::greater<>(), &ThreadTimes::on_cpu_ns);
  threads.resize(kMostThreadRows);
  threads_left_out += kMostThreadRows;
}

std::string PageRun::thread_name(trace::ImageKey image, int32_t tid) const {
  return processes.image(image).thread_name(tid);
}

std::string PageRun::process_name(trace::ImageKey image) const {
  const auto owner = heap_owners_.find(image);
  return owner != heap_owners_.end() ? owner->second.name : "";
}

}  // namespace shmtrace::ctl::html
