// Control file 1 and segment 1 keep their layout: running programs and saved files have it. The numbers are
// the release's. A member may be renamed here, and unused bytes may get a meaning, but no number may change.
#include <gtest/gtest.h>

#include "shm/control.h"
#include "shm/pretest.h"
#include "shm/segment.h"

namespace shmtrace::shm {
namespace {

struct Place {
  const char* member;
  size_t offset, size, released_offset, released_size;
};

void expect_places(const char* type, std::initializer_list<Place> places) {
  for (const Place& place : places) {
    EXPECT_EQ(place.offset, place.released_offset) << type << "::" << place.member;
    EXPECT_EQ(place.size, place.released_size) << type << "::" << place.member;
  }
}

struct Constant {
  const char* name;
  uint64_t value, released;
};

void expect_values(std::initializer_list<Constant> constants) {
  for (const Constant& constant : constants) EXPECT_EQ(constant.value, constant.released) << constant.name;
}

#define AT(member, offset, size) \
  Place { #member, offsetof(Type, member), sizeof(std::declval <Type>().member), offset, size }
#define EXPECT_LAYOUT(type, size, ...)                                          \
  {                                                                             \
    using Type = type;                                                          \
    expect_places(#type, {{"(whole)", 0, sizeof(Type), 0, size}, __VA_ARGS__}); \
  }
#define IS(name, value) \
  Constant { #name, uint64_t(name), value }

TEST(ControlFile1, KeepsItsOffsets) {
  EXPECT_LAYOUT(Control, 2424832, AT(generation, 0, 8), AT(heads, 8, 64), AT(live, 65536, 4096),
                AT(sessions, 69632, 262144), AT(tables, 393216, 983040), AT(selectors, 1376256, 1048576));
  EXPECT_LAYOUT(TableHead, 32, AT(session_count, 0, 4), AT(rule_count, 4, 4), AT(text_size, 8, 4),
                AT(last_selector, 12, 4), AT(last_serial, 16, 8), AT(default_serial, 24, 8));
  EXPECT_LAYOUT(Table, 491520, AT(sessions, 0, 32768), AT(rules, 32768, 196608), AT(text, 229376, 262144));
  EXPECT_LAYOUT(Scope, 16, AT(tag, 0, 8), AT(pid, 8, 4));
  EXPECT_LAYOUT(Session, 128, AT(id, 0, 8), AT(scope, 8, 16), AT(ring, 24, 8), AT(functions, 32, 24),
                AT(state, 56, 1), AT(ends_with_collector, 57, 1), AT(name, 64, 64));
  EXPECT_LAYOUT(RingSettings, 8, AT(num_subbuf, 0, 4), AT(subbuf_size_log2, 4, 1), AT(on_full, 5, 1));
  EXPECT_LAYOUT(FunctionSettings, 24, AT(has_tables, 0, 1), AT(has_roots, 1, 1), AT(stack_depth, 2, 2),
                AT(depth, 4, 4), AT(min_ns, 8, 8), AT(min_ticks, 16, 8));
  EXPECT_LAYOUT(Rule, 48, AT(serial, 0, 8), AT(session, 8, 8), AT(scope, 16, 16), AT(pattern_offset, 32, 4),
                AT(pattern_size, 36, 2), AT(selector, 38, 2), AT(enable, 40, 1), AT(least_level, 41, 1));
  EXPECT_LAYOUT(Selector, 4096, AT(sample, 0, 8), AT(filter, 8, 3648));
  EXPECT_LAYOUT(Filter, 3648, AT(field_count, 0, 1), AT(comparison_count, 1, 1), AT(accepts, 4, 12),
                AT(names, 16, 48), AT(comparisons, 64, 1536), AT(text, 1600, 2048));
  EXPECT_LAYOUT(Filter::Slice, 4, AT(offset, 0, 2), AT(size, 2, 2));
  EXPECT_LAYOUT(Filter::Comparison, 24, AT(left, 0, 1), AT(right, 1, 1), AT(outcomes, 2, 1),
                AT(if_true, 3, 1), AT(if_false, 4, 1), AT(literal, 8, 8), AT(literal_f32, 16, 4),
                AT(pattern, 20, 4));
  EXPECT_LAYOUT(SessionLive, 1024, AT(doorbell, 0, 4), AT(sleep, 4, 4), AT(heartbeat, 8, 8),
                AT(abandoned, 16, 4), AT(flush_asked, 20, 4), AT(flush_done, 24, 4), AT(closing, 28, 4),
                AT(collector_pid, 64, 4), AT(processes, 68, 4), AT(kept, 72, 8), AT(lost, 80, 96),
                AT(output, 176, 512), AT(error, 688, 320));
  EXPECT_LAYOUT(LiveHeader, 4096, AT(magic, 0, 8), AT(epoch, 8, 8), AT(images, 16, 4), AT(arrivals, 20, 4),
                AT(untraced, 24, 4), AT(evicted, 28, 4), AT(handovers, 32, 768), AT(handovers_made, 800, 4),
                AT(sweep_position, 808, 8), AT(sweeps_to_skip, 816, 4), AT(newest, 824, 24),
                AT(leftovers, 848, 3072), AT(known_clock, 3920, 32));
  EXPECT_LAYOUT(Leftover, 24, AT(id, 0, 8), AT(pid, 8, 4), AT(kibibytes, 12, 4), AT(found_at, 16, 8));
  EXPECT_LAYOUT(Handover, 48, AT(process, 0, 8), AT(lineage, 8, 40));
}

TEST(ControlFile1, KeepsItsNumbers) {
  expect_values({
      IS(kControlMagic, 0x6c72746e6f435400),
      IS(kControlVersion, 1),
      IS(kWriterLockByte, 0),
      IS(kSweeperLockByte, 1),
      IS(collector_lock_byte(0x301), 0x602),
      IS(watcher_lock_byte(0x301), 0x603),
      IS(index_of_session(0x301), 1),
      IS(kHeartbeatTimeout, 0x12a05f200),
      IS(SessionState::kStopped, 1),
      IS(SessionState::kStarted, 2),
      IS(OnFull::kOverwrite, 0),
      IS(OnFull::kDiscard, 1),
      IS(OnFull::kWait, 2),
      IS(CollectorSleep::kNapping, 1),
      IS(CollectorSleep::kAsleep, 2),
      IS(Filter::kTid, 12),
      IS(Filter::kThreadName, 13),
      IS(Filter::kUnsigned, 14),
      IS(Filter::kNegative, 15),
      IS(Filter::kFloat, 16),
      IS(Filter::kPattern, 17),
      IS(Filter::kNothing, 18),
      IS(Filter::kLess, 1),
      IS(Filter::kEqual, 2),
      IS(Filter::kGreater, 4),
      IS(Filter::kUnordered, 8),
      IS(Filter::kNumbers, 1),
      IS(Filter::kStrings, 2),
      IS(Filter::kAccept, 254),
      IS(Filter::kReject, 255),
      IS((ProcessIdentity{1, 0, 2, 3}.tag()), 0xc07b167c3203d35),
  });
}

TEST(Segment1, KeepsItsOffsets) {
  EXPECT_LAYOUT(SegmentHeader, 4032, AT(magic, 0, 8), AT(version, 8, 4), AT(id, 16, 8), AT(size, 24, 8),
                AT(process, 32, 384), AT(catalogue_end, 416, 4), AT(thread_count, 420, 4),
                AT(sub_buffer_count, 424, 4), AT(state_count, 428, 4), AT(data_used, 432, 8),
                AT(stamp, 440, 8), AT(module_changes, 448, 8), AT(states_dropped, 456, 8),
                AT(ended_ns, 464, 8), AT(end, 472, 4), AT(markers_dropped, 476, 4),
                AT(applied_generation, 480, 8), AT(sessions_refused, 488, 4), AT(functions, 512, 320),
                AT(rings, 960, 3072));
  EXPECT_LAYOUT(ProcessIdentity, 24, AT(pid, 0, 4), AT(pid_namespace, 8, 8), AT(start_time, 16, 8));
  EXPECT_LAYOUT(ClockPair, 16, AT(ticks, 0, 8), AT(ns, 8, 8));
  EXPECT_LAYOUT(ProcessInfo, 384, AT(identity, 0, 24), AT(parent_pid, 24, 4), AT(image, 28, 4),
                AT(boot, 32, 8), AT(control_epoch, 40, 8), AT(started, 48, 16), AT(calendar_offset_ns, 64, 8),
                AT(clock, 72, 4), AT(forked, 76, 1), AT(no_statedump, 77, 1), AT(name, 80, 16),
                AT(executable, 96, 4), AT(command_line, 100, 4), AT(own_rules, 104, 4),
                AT(own_rules_session, 112, 8), AT(own_rules_serial, 120, 8), AT(lineage, 128, 256));
  EXPECT_LAYOUT(RingHeader, 384, AT(session, 0, 8), AT(settings, 8, 8), AT(bound_ns, 16, 8),
                AT(session_name, 24, 64), AT(released, 88, 4), AT(used, 92, 4), AT(stale_beat, 96, 8),
                AT(unnumbered_ns, 104, 8), AT(unnumbered, 112, 96), AT(progress.described, 208, 8),
                AT(progress.module_changes, 216, 8), AT(progress.states_dropped, 224, 8),
                AT(progress.left, 232, 8), AT(progress.finished, 240, 8), AT(progress.unnumbered, 248, 96),
                AT(progress.lost, 344, 8));
  EXPECT_LAYOUT(ThreadSlot, 2048, AT(tid, 0, 4), AT(depth, 4, 4), AT(forgotten, 8, 4), AT(exited, 12, 4),
                AT(name, 16, 16), AT(calls, 32, 8), AT(call_depth, 40, 4), AT(tracks, 64, 384),
                AT(frames, 448, 1600));
  EXPECT_LAYOUT(Track, 48, AT(session, 0, 8), AT(numbered, 8, 8), AT(dropped_ns, 16, 8),
                AT(thread_first, 24, 8), AT(tid, 32, 4), AT(cause, 36, 1), AT(next_event, 40, 8));
  EXPECT_LAYOUT(Frame, 16, AT(record, 0, 4), AT(key, 4, 4), AT(ticks, 8, 8));
  EXPECT_LAYOUT(StateEntry, 512, AT(version, 0, 8), AT(restated, 8, 64), AT(value, 72, 440));
  EXPECT_LAYOUT(StateValue, 440, AT(record, 0, 4), AT(tid, 4, 4), AT(ns, 8, 8), AT(ticks, 16, 8),
                AT(size, 24, 2), AT(rings, 26, 1), AT(payload, 28, 412));
  EXPECT_LAYOUT(SubBufferHeader, 128, AT(committed, 0, 8), AT(generation, 8, 8), AT(session, 16, 8),
                AT(first_event, 24, 8), AT(offset, 32, 8), AT(writer, 40, 4), AT(gap_cause, 44, 1));
  EXPECT_LAYOUT(RecordHeader, 8, AT(id, 0, 4), AT(ticks, 4, 4));
  EXPECT_LAYOUT(TimeRecord, 24, AT(base, 0, 8), AT(pair, 8, 16));
  EXPECT_LAYOUT(ThreadRecord, 32, AT(first_event, 0, 8), AT(tid, 8, 4), AT(name, 12, 16));
  EXPECT_LAYOUT(Entry, 16, AT(size, 0, 4), AT(type, 4, 4), AT(text_size, 8, 4), AT(hash, 12, 4));
  EXPECT_LAYOUT(MarkerEntry, 168, AT(route, 16, 8), AT(pretest, 24, 8), AT(index, 32, 4), AT(shape, 36, 20),
                AT(enabled_ns, 56, 8), AT(ever_enabled, 64, 8), AT(selection, 72, 64), AT(passed, 136, 32));
  EXPECT_LAYOUT(MarkerShape, 20, AT(kind, 0, 1), AT(field_count, 1, 1), AT(level, 2, 1), AT(types, 4, 16));
  EXPECT_LAYOUT(ModuleFileEntry, 80, AT(file, 16, 64));
  EXPECT_LAYOUT(ModuleFile, 64, AT(memory_size, 0, 8), AT(file_size, 8, 8), AT(mtime_ns, 16, 8),
                AT(build_id_size, 24, 1), AT(build_id, 25, 39));
  EXPECT_LAYOUT(ModuleLoadEntry, 64, AT(loaded, 16, 8), AT(loaded_ns, 24, 8), AT(unloaded, 32, 8),
                AT(unloaded_ns, 40, 8), AT(base, 48, 8), AT(file, 56, 8));
  EXPECT_LAYOUT(FunctionRing, 40, AT(settings, 0, 24), AT(wanted_file, 24, 4), AT(tables_sent, 28, 4),
                AT(newest_table, 32, 8));
  EXPECT_LAYOUT(FunctionTable, 16, AT(older, 0, 8), AT(file, 8, 4), AT(count, 12, 4));
  EXPECT_LAYOUT(CallWindowRecord, 16, AT(top, 0, 8), AT(record, 8, 4));
  EXPECT_LAYOUT(CallFrame, 40, AT(function, 0, 8), AT(stack, 8, 8), AT(ticks, 16, 8), AT(call_site, 24, 4),
                AT(hook_site, 28, 4), AT(rings, 32, 8));
  EXPECT_LAYOUT(CallRings, 8, AT(shown, 0, 1), AT(pending, 1, 1), AT(selected, 2, 1), AT(unjudged, 3, 1),
                AT(flagged, 4, 1));
}

TEST(Segment1, KeepsItsNumbers) {
  expect_values({
      IS(kSegmentMagic, 0x746e656d67655354),
      IS(kSegmentVersion, 1),
      IS(kCatalogueStart, 0x1000),
      IS(kAliveLockByte, 0),
      IS(kTimeRecord, 1),
      IS(kThreadRecord, 2),
      IS(kCallWindowRecord, 3),
      IS(record_of_marker(1), 18),
      IS(kScopeEnd, 1),
      IS(kNullField, 0x80000000),
      IS(kCutField, 0x40000000),
      IS(kOneEvent, 0x100000000),
      IS(ImageEnd::kExit, 1),
      IS(ImageEnd::kExec, 2),
      IS(ClockKind::kCounter, 1),
      IS(EntryType::kText, 1),
      IS(EntryType::kMarker, 2),
      IS(EntryType::kModuleFile, 3),
      IS(EntryType::kModuleLoad, 4),
      IS(LossCause::kRingFull, 1),
      IS(LossCause::kOverwritten, 2),
      IS(LossCause::kNoMemory, 3),
      IS(LossCause::kNoCollector, 4),
      IS(LossCause::kVfork, 5),
      IS(LossCause::kNesting, 6),
      IS(LossCause::kDamaged, 7),
      IS(LossCause::kModuleHistory, 8),
      IS(LossCause::kSched, 9),
      IS(SubBufferState::kUnbacked, 1),
      IS(SubBufferState::kFree, 2),
      IS(SubBufferState::kClaimed, 3),
      IS(SubBufferState::kWriting, 4),
      IS(SubBufferState::kFull, 5),
      IS(Verdict::kPlain, 1),
      IS(Verdict::kRoot, 2),
      IS(Verdict::kHidden, 3),
      IS(CallWord::kHasLevel, 0x1000000000000000),
      IS(CallWord::kUnjudged, 0x2000000000000000),
      IS(CallWord::kInherited, 0x4000000000000000),
      IS(CallWord::kCutOff, 0x4000000000000000),
      IS(CallWord::kGuessed, 0x8000000000000000),
      IS(Pretest::kRightShift, 3),
      IS(Pretest::kLeftShift, 9),
      IS(Pretest::kSecondWord, 0x8000),
      IS(Pretest::kSigned, 0x10000),
      IS(Pretest::kLiteralShift, 17),
      IS(SubBufferWord::make(SubBufferState::kFull, 12, 0x301, 7).bits, 0xe060265),
  });
}

TEST(Segment1, KeepsItsPartsAtEachSize) {
  using Row = std::vector<uint64_t>;
  const Row released[] = {
      {0x100000, 16, 256, 128, 0x40000, 0x50000, 0x60000, 0x70000, 0x80000},
      {0x200000, 32, 512, 256, 0x40000, 0x50000, 0x60000, 0x70000, 0x90000},
      {0x400000, 64, 1024, 512, 0x40000, 0x60000, 0x70000, 0x90000, 0xd0000},
      {0x800000, 128, 2048, 1024, 0x80000, 0xc0000, 0xd0000, 0x110000, 0x190000},
      {0x1000000, 256, 4096, 2048, 0x100000, 0x180000, 0x190000, 0x210000, 0x310000},
      {0x2000000, 512, 8192, 4096, 0x200000, 0x300000, 0x310000, 0x410000, 0x610000},
      {0x4000000, 1024, 16384, 4096, 0x400000, 0x600000, 0x620000, 0x820000, 0xa20000},
      {0x8000000, 2048, 32768, 4096, 0x800000, 0xc00000, 0xc40000, 0x1040000, 0x1240000},
      {0x10000000, 4096, 65536, 4096, 0x1000000, 0x1800000, 0x1880000, 0x2080000, 0x2280000},
      {0x20000000, 8192, 131072, 4096, 0x2000000, 0x3000000, 0x3100000, 0x4100000, 0x4300000},
      {0x40000000, 16384, 131072, 4096, 0x4000000, 0x6000000, 0x6100000, 0x7100000, 0x7300000},
      {0x80000000, 32768, 131072, 4096, 0x8000000, 0xc000000, 0xc100000, 0xd100000, 0xd300000},
  };
  for (const Row& row : released) {
    const Layout layout = Layout::for_size(row[0]);
    EXPECT_EQ((Row{layout.size, layout.max_threads, layout.max_sub_buffers, layout.max_states, layout.threads,
                   layout.words, layout.headers, layout.states, layout.data}),
              row);
  }
}

}  // namespace
}  // namespace shmtrace::shm
