// Writes one process image's events, its state dump, its module changes and its end.
#include "collector/drain/process_feed.h"

#include <fmt/core.h>

#include "shm/payload.h"

namespace shmtrace::collector {
namespace {

constexpr size_t kMaxStatesSeen = 65536;

}  // namespace

ProcessFeed::ProcessFeed(std::shared_ptr<shm::SegmentFile> file, unsigned ring, Timeline& timeline,
                         trace::TraceWriter& writer, Start start, Window window,
                         trace::FunctionPatterns* patterns, Heartbeat* heartbeat)
    : file_(std::move(file)),
      ring_(ring),
      writer_(writer),
      start_(start),
      window_(window),
      decoder_(*file_, ring, timeline, start),
      symbols_(*file_, decoder_.catalogue()),
      calls_(*file_, ring, symbols_, writer, patterns, heartbeat),
      stacks_(symbols_, writer, heartbeat),
      sink_(writer, calls_, stacks_, window),
      preloads_(*file_, ring, decoder_),
      described_ns_(std::max(decoder_.bound_ns(), window.from)),
      proc_pid_(file_->alive_when_opened() ? file_->find_pid() : 0) {
  if (start != Start::kProgress) return;
  const auto& progress = decoder_.reader().ring().progress;
  described_ = progress.described.load();
  module_changes_ = progress.module_changes.load();
  states_dropped_ = progress.states_dropped.load();
  departed_ = progress.left.load() != 0;
}

template <class Write>
void ProcessFeed::write_notes(int32_t tid, Write write) {
  sink_.begin_run(decoder_.origin(tid), 0);
  Notes notes(writer_);
  write(notes);
  sink_.end_run();
}

// The collector commits a round only if it has a progress word, so this stores one again.
void ProcessFeed::ask_for_commit() { advance(decoder_.reader().ring().progress.described, described_); }

void ProcessFeed::describe(bool last_chance, uint64_t chunk_began) {
  const uint64_t changes = file_->header().module_changes.load();
  if (described_ != writer_.chunk()) {
    if (changes == 0 && !last_chance) return;
    if (described_ != 0) {
      sink_.forget();
      redescribed_ = true;
      described_ns_ = std::max(described_ns_, chunk_began);
    }
    write_state_dump(described_ns_);
    write_all_names_from_proc(described_ns_);
    all_names_wanted_ = false;
    advance(decoder_.reader().ring().progress.described, described_ = writer_.chunk());
  }
  if (changes > module_changes_) write_module_changes();
}

// Lists the modules that were loaded at `time`, even if the dump is written much later.
void ProcessFeed::write_state_dump(uint64_t time) {
  const uint64_t changes = file_->header().module_changes.load();
  const std::vector<shm::Module> modules = decoder_.catalogue().modules();
  for (const shm::Module& module : modules) {
    if (described_ != 0) break;
    if (module.loaded_ns <= time && module.loaded <= changes)
      module_changes_ = std::max(module_changes_, module.loaded);
    if (module.unloaded_ns <= time && module.unloaded <= changes)
      module_changes_ = std::max(module_changes_, module.unloaded);
  }
  advance(decoder_.reader().ring().progress.module_changes, module_changes_);
  write_notes(file_->process().identity.pid, [&](Notes& notes) {
    notes.process_start(time, *file_);
    if (file_->process().no_statedump != 0) return;
    notes.statedump_start(time);
    for (const shm::Module& module : modules) {
      const bool there =
          module.loaded <= module_changes_ && (module.unloaded == 0 || module.unloaded > module_changes_);
      if (there) notes.module(time, ModuleNote::kDump, module);
    }
    notes.statedump_end(time);
  });
}

void ProcessFeed::write_module_changes() {
  struct Change {
    uint64_t number;
    uint64_t time;
    ModuleNote note;
    const shm::Module* module;
  };
  const uint64_t last = file_->header().module_changes.load();
  if (last <= module_changes_) return;
  const uint64_t first = std::exchange(module_changes_, last) + 1;
  advance(decoder_.reader().ring().progress.module_changes, last);
  if (file_->process().no_statedump != 0) return;

  const std::vector<shm::Module> modules = decoder_.catalogue().modules();
  std::vector<Change> changes;
  for (const shm::Module& module : modules) {
    changes.push_back({module.loaded, sane_ns(module.loaded_ns), ModuleNote::kLoad, &module});
    changes.push_back({module.unloaded, sane_ns(module.unloaded_ns), ModuleNote::kUnload, &module});
  }
  std::erase_if(changes, [&](const Change& change) { return change.number < first || change.number > last; });
  std::sort(changes.begin(), changes.end(),
            [](const Change& a, const Change& b) { return a.number < b.number; });

  uint64_t time = described_ns_;
  write_notes(file_->process().identity.pid, [&](Notes& notes) {
    for (const Change& change : changes) {
      time = std::max(time, change.time);
      if (time <= window_.until) notes.module(time, change.note, *change.module);
    }
  });
  if (const uint64_t expected = last - first + 1; changes.size() < expected) {
    sink_.on_loss(
        {decoder_.origin(0), described_ns_, time, expected - changes.size(), shm::LossCause::kModuleHistory});
  }
}

void ProcessFeed::write_name_from_proc(int32_t tid, uint64_t time) {
  // /proc has other thread ids for a process in another pid namespace. Its threads are then named only by
  // their own thread records.
  if (proc_pid_ != file_->process().identity.pid || file_->header().end.load() == shm::ImageEnd::kExec)
    return;
  char name[32];
  const std::string path = fmt::format("/proc/{}/task/{}/comm", proc_pid_, tid);
  const size_t size = shm::read_file(path.c_str(), name, sizeof name);
  if (size < 2) return;
  write_notes(tid, [&](Notes&) { sink_.on_thread_name(decoder_.origin(tid), time, {name, size - 1}); });
}

void ProcessFeed::write_all_names_from_proc(uint64_t time) {
  if (proc_pid_ == 0) return;
  const shm::Fd tasks =
      shm::open_at(AT_FDCWD, fmt::format("/proc/{}/task", proc_pid_).c_str(), O_RDONLY | O_DIRECTORY);
  for (const std::string& tid : shm::list_directory(tasks.get())) {
    write_name_from_proc(static_cast<int32_t>(shm::leading_number(tid)), time);
  }
}

void ProcessFeed::refresh_thread_names() {
  for (const int32_t tid : sink_.take_active_threads()) write_name_from_proc(tid, shm::monotonic_ns());
}

shm::Scan ProcessFeed::scan(const shm::ScanOptions& options) {
  scanned_ns_ = shm::monotonic_ns();
  shm::Scan scan = decoder_.reader().scan(options);
  if (start_ == Start::kOldest && file_->alive_when_opened()) decoder_.copy_ahead(scan);
  return scan;
}

// Once for each chunk, since a chunk may be read alone.
void ProcessFeed::check_fibers() {
  if (calls_.ids() == nullptr || file_->header().report.used_fibers.load() == 0 ||
      std::exchange(fibers_noted_in_, writer_.chunk()) == writer_.chunk())
    return;
  const uint64_t time = std::clamp(decoder_.last_ns(), window_.from, window_.until);
  write_notes(file_->process().identity.pid, [&](Notes& notes) { notes.fibers(time); });
}

bool ProcessFeed::note_unpatched(std::span<const Unpatched> places) {
  if (described_ != writer_.chunk() || departed_) return false;
  write_notes(file_->process().identity.pid, [&](Notes& notes) {
    for (const Unpatched& place : places) notes.unpatched(std::max(described_ns_, decoder_.last_ns()), place);
  });
  ask_for_commit();
  return true;
}

void ProcessFeed::check_preloads() {
  const bool frees_missed = preloads_.frees_newly_missed(stacks_.first_allocation_ns());
  const std::vector<std::string> filtered = preloads_.newly_filtered();
  if (!frees_missed && filtered.empty()) return;
  const uint64_t time = std::clamp(decoder_.last_ns(), window_.from, window_.until);
  write_notes(file_->process().identity.pid, [&](Notes& notes) {
    if (frees_missed) notes.frees_missed(time);
    for (const std::string& marker : filtered) notes.filtered(time, marker);
  });
  ask_for_commit();
}

void ProcessFeed::write_events(const shm::Scan& scan) {
  const uint64_t lost = sink_.tally().total_lost();
  if (symbols_.started() && symbols_.refresh()) {
    calls_.forget_addresses();
    stacks_.forget();
  }
  if (!scan.pieces.empty() && std::exchange(numbered_chunk_, writer_.chunk()) != writer_.chunk()) {
    calls_.forget_ids();
    stacks_.forget();
  }
  decoder_.decode(scan, sink_);
  lost_since_restated_ |= sink_.tally().total_lost() != lost;
  scan_was_cut_ = scan.cut;
  if (!scan.pieces.empty()) check_fibers();
  // A process that has used the preloads has had an event with an address, which starts its symbols.
  if (symbols_.started() || stacks_.first_allocation_ns() != 0) check_preloads();
  if (std::exchange(all_names_wanted_, false) && described_ == writer_.chunk() && file_->alive()) {
    write_all_names_from_proc(shm::monotonic_ns());
    ask_for_commit();
  }
}

void ProcessFeed::restate() {
  const uint64_t rules_generation = file_->header().applied_generation.load();
  if (described_ != writer_.chunk()) return;
  if (const uint64_t dropped = file_->header().states_dropped.load(); dropped > states_dropped_) {
    write_notes(file_->process().identity.pid, [&](Notes& notes) {
      notes.state_overflow(std::max(described_ns_, decoder_.last_ns()), dropped - states_dropped_);
    });
    advance(decoder_.reader().ring().progress.states_dropped, states_dropped_ = dropped);
  }
  // A state record can be missing from the trace in three cases: the chunk is new, the rules have changed, or
  // events were lost.
  const bool first_pass = std::exchange(restated_chunk_, described_) != described_;
  const bool rules_changed = std::exchange(restated_generation_, rules_generation) != rules_generation;
  // After a loss, wait until the ring has been read to its end. Only then is it known which records are
  // missing.
  const bool lost = !scan_was_cut_ && std::exchange(lost_since_restated_, false);
  if (!first_pass && !rules_changed && !lost && sink_.states_seen().size() < kMaxStatesSeen) return;
  const bool events_missing = lost || start_ != Start::kProgress || (first_pass && redescribed_);
  for (uint32_t index = 0, count = file_->segment().state_count(); index < count; ++index) {
    restate_entry(file_->segment().state(index), first_pass, events_missing);
  }
  sink_.states_seen().clear();
}

// Writes one record of the state table as an event, unless the trace has it or will get it from the ring. The
// entry is read as a seqlock: the fence pairs with the runtime's fence after it makes `version` odd, and the
// first load with its release of the even value.
void ProcessFeed::restate_entry(shm::StateEntry& entry, bool first_pass, bool events_missing) {
  struct {
    shm::StateValue value;
    char slack[shm::kPayloadSlack];
  } copy{};
  const uint64_t version = entry.version.load();
  copy.value = entry.value;
  shm::order_fence();
  const shm::StateValue& state = copy.value;
  const uint64_t mark = shm::hash_word(version, shm::hash_word(described_));
  if (version % 2 != 0 || version != entry.version.load() || state.record == 0 || state.ns > window_.until)
    return;
  if (start_ == Start::kProgress && entry.restated[ring_].load() == mark) return;
  if (sink_.states_seen().contains(TraceSink::state_key(state.tid, state.ticks))) {
    return advance(entry.restated[ring_], mark);
  }

  const RecordType* type = decoder_.types().find(state.record);
  if (type == nullptr || type->type->kind != shm::MarkerKind::kState) return;
  const shm::Route route{type->entry->route.load()};
  const uint64_t wanted_by = first_pass ? type->entry->ever_enabled.load() : route.rings();
  if ((wanted_by >> ring_ & 1) == 0) return;

  const bool was_offered = (state.rings >> ring_ & 1) != 0 && state.ns >= decoder_.bound_ns();
  // If the record was also emitted to this ring, restate it only if events are missing. One that was emitted
  // after the scan will come with the next scan.
  if (was_offered && (!events_missing || (state.ns > scanned_ns_ && start_ == Start::kProgress))) return;
  advance(entry.restated[ring_], mark);
  if (was_offered && (route.selective() >> ring_ & 1) != 0) return;

  shm::FieldValue values[shm::kMaxFields];
  if (decode_fields(*type->type, state.payload,
                    state.payload + std::min<size_t>(state.size, sizeof state.payload), values) == nullptr)
    return;
  trace::EventClass restated = *type->type;
  restated.restated = true;
  write_notes(state.tid, [&](Notes&) {
    writer_.add(writer_.declare(restated), std::max(described_ns_, sane_ns(state.ns)),
                {values, restated.fields.size()});
  });
}

void ProcessFeed::write_departure() {
  const uint64_t time = std::max(decoder_.last_ns() + 1, sane_ns(file_->header().ended_ns.load()));
  for (uint32_t index = 0; index < file_->segment().thread_count(); ++index) {
    const shm::ThreadSlot& slot = file_->segment().thread(index);
    const std::string name(slot.name_at_end());
    const int32_t tid = slot.tid.load();
    // Dated just before the end of the image, which readers take as the end of its threads.
    if (!name.empty())
      write_notes(tid, [&](Notes&) { sink_.on_thread_name(decoder_.origin(tid), time - 1, name); });
  }
  if (file_->header().end.load() == shm::ImageEnd::kExec && time <= window_.until) {
    write_notes(file_->process().identity.pid, [&](Notes& notes) { notes.process_exec(time); });
  }
  departed_ = true;
  advance(decoder_.reader().ring().progress.left, 1);
}

void ProcessFeed::write_end(uint64_t time, std::optional<int> wait_status) {
  // Prefer the exit time that the process stored.
  if (file_->header().end.load() == shm::ImageEnd::kExit) time = sane_ns(file_->header().ended_ns.load());
  time = std::max({time, decoder_.last_ns() + 1, described_ns_});
  if (time <= window_.until)
    write_notes(file_->process().identity.pid, [&](Notes& notes) { notes.process_end(time, wait_status); });
}

void ProcessFeed::finish() { advance(decoder_.reader().ring().progress.finished, 1); }

std::vector<RingDecoder::Advance> ProcessFeed::take_advances() {
  std::vector<RingDecoder::Advance> all = decoder_.take_advances();
  all.insert(all.end(), advances_.begin(), advances_.end());
  advances_.clear();
  return all;
}

}  // namespace shmtrace::collector
