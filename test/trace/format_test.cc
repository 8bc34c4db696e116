// What the writer is given, babeltrace2 and our reader give back.
#include <deque>
#include <map>
#include <random>

#include "test/trace/trace_fixture.h"
#include "trace/ctf/trace_reader.h"

namespace shmtrace::test {
namespace {

using namespace std::string_literals;
using FormatTest = TraceTest;

TEST_F(FormatTest, NewTraceIsValidBeforeAnyCommit) {
  const TraceWriter writer({.directory = dir()});
  expect_numbers({});
}

TEST_F(FormatTest, TimesAreExactAroundTheLimitsOfTheCompactHeader) {
  constexpr int64_t kRange = 1 << 20;
  std::vector<int64_t> times = {0};
  for (int i = 0; i < 40; ++i) {
    for (const int64_t step :
         {kRange - 1, int64_t{0}, kRange, int64_t{1}, kRange + 1, 2 * kRange, kRange << 20}) {
      times.push_back(times.back() + step);
    }
  }
  TraceWriter writer({.directory = dir()});
  write_run(writer, 1, times);
  for (size_t i = 0; i < times.size(); ++i) write_run(writer, 2, {times[i]}, int64_t(i));
  writer.commit("");
  EXPECT_EQ(count_files("thread-"), 1U);
  EXPECT_EQ(count_files("merged-"), 1U);
  const Trace trace = read_trace(dir());
  ASSERT_EQ(trace.events.size(), 2 * times.size());
  for (const TraceEvent& event : trace.events)
    EXPECT_EQ(int64_t(event.time), times.at(size_t(event.integer("n"))));
  trace::TraceReader reader({dir()});
  for (const TraceEvent& event : trace.events)
    EXPECT_EQ(std::get<trace::Event>(*reader.next()).time, event.time);
}

TEST_F(FormatTest, ClassesBeyondTheCompactHeaderKeepTheirNames) {
  TraceWriter writer({.directory = dir()});
  std::vector<std::string> names;
  writer.begin_run({1, 1, 1}, 0, 0);
  for (uint64_t i = 0; i < 4100; ++i) {
    writer.add(writer.declare(event_class(names.emplace_back("many:" + std::to_string(i)))), i, {});
  }
  writer.end_run();
  writer.commit("");
  EXPECT_EQ(writer.declare(event_class("many:4095")), 4095U);
  EXPECT_EQ(read_trace(dir()).names(), names);
  EXPECT_TRUE(read_back({dir()}).events.at(4095).starts_with("many:4095 "));
}

TEST_F(FormatTest, BusyThreadCostsItsPayloadAndFourBytes) {
  TraceWriter writer({.directory = dir()});
  write_run(writer, 1, iota(10'000, 5'000'000'000));
  writer.commit("");
  EXPECT_EQ(read_file(file("thread-00")).size(), 60 + 10'000U * (8 + 4));
  EXPECT_EQ(writer.totals().bytes, 60 + 10'000U * (8 + 4));
}

TEST_F(FormatTest, ThousandsOfOverlappingThreadsShareFewFiles) {
  TraceWriter writer({.directory = dir()});
  size_t total = 0;
  for (int64_t pass = 0; pass < 3; ++pass) {
    for (int32_t tid = 1; tid <= 2000; ++tid) {
      const size_t count = tid % 20 == 0 ? 180 : 2;
      write_run(writer, tid, iota(count, pass * 150 + pass * int64_t(count) + tid % 100),
                pass * int64_t(count));
      total += count;
    }
    writer.commit("");
  }
  EXPECT_EQ(count_files("thread-"), 48U);
  EXPECT_LE(count_files("merged-"), 3U);
  const Trace trace = read_trace(dir());
  EXPECT_EQ(trace.events.size(), total);
  std::map<int32_t, int64_t> next;
  for (const TraceEvent& event : trace.events) ASSERT_EQ(event.integer("n"), next[event.tid]++);
}

TEST_F(FormatTest, LateEventsKeepTheirTimesAndReuseOldLanes) {
  TraceWriter writer({.directory = dir()});
  for (int64_t now = 1000; now < 1200; now += 2) {
    write_run(writer, 1, {now}, now);
    write_run(writer, 2, {now - 5}, now - 5);
    writer.commit("");
  }
  EXPECT_LE(count_files("merged-"), 4U);
  for (const TraceEvent& event : read_trace(dir()).events) EXPECT_EQ(int64_t(event.time), event.integer("n"));
  EXPECT_EQ(read_back({dir()}).events.size(), 200U);
}

TEST_F(FormatTest, EventsOfEqualTimeKeepTheOrderOfTheCalls) {
  TraceWriter writer({.directory = dir()});
  int64_t written = 0;
  for (const size_t count : {300, 2, 300, 1, 1, 300}) {
    write_run(writer, 1, std::vector<int64_t>(count, 77), written);
    written += int64_t(count);
    writer.commit("");
  }
  for (int32_t tid = 50; tid > 1; --tid) write_run(writer, tid, {77}, written++);
  writer.commit("");
  expect_numbers(iota(size_t(written)));
}

TEST_F(FormatTest, RunWhoseTimeGoesBackIsSorted) {
  TraceWriter writer({.directory = dir()});
  std::vector<int64_t> times = iota(500, 1000);
  std::swap(times[0], times[300]);
  write_run(writer, 1, times);
  writer.commit("");
  std::vector<int64_t> expected = iota(500);
  std::swap(expected[0], expected[300]);
  expect_numbers(expected);
}

TEST_F(FormatTest, GapHasItsExactCountAndRange) {
  TraceWriter writer({.directory = dir(), .clock_offset_ns = -1'500'000'000});
  writer.add_gap({{7, 8, 9}, 2'000'000'100, 2'000'000'900, 5'000'000'000, "ring_full"});
  writer.add_gap({{7, 0, 9}, 2'000'000'200, 2'000'000'950, 3, "no_memory"});
  writer.add_gap({{7, 8, 9}, 2'000'000'300, 2'000'000'400, 0, "ring_full"});
  writer.commit("");
  const Trace trace = read_trace(dir());
  ASSERT_EQ(trace.losses.size(), 2U);
  EXPECT_EQ(trace.losses[0].count, 5'000'000'000U);
  EXPECT_EQ(trace.losses[0].begin, 2'000'000'100U);
  EXPECT_EQ(trace.losses[0].end, 2'000'000'900U);
  EXPECT_EQ(trace.lost, writer.totals().lost);
  const auto gaps = read_back({dir()}).gaps;
  ASSERT_EQ(gaps.size(), 2U);
  EXPECT_TRUE((gaps[1].origin == Origin{7, 0, 9}));
  EXPECT_EQ(gaps[1].begin, 2'000'000'200U);
  EXPECT_EQ(gaps[1].end, 2'000'000'950U);
  EXPECT_EQ(gaps[1].count, 3U);
  EXPECT_EQ(gaps[1].cause, "no_memory");
}

TEST_F(FormatTest, ManyOverlappingGapsKeepTheirEndsAndCountsInFewFiles) {
  TraceWriter writer({.directory = dir()});
  std::mt19937_64 random(1);
  std::vector<trace::Gap> given;
  for (int32_t tid = 0; tid < 1000; ++tid) {
    const uint64_t end = 10'000 + 10 * uint64_t(tid) - random() % 900;
    writer.add_gap(
        given.emplace_back(trace::Gap{{1, tid, 1}, end - random() % 5000, end, 1 + random() % 9, "x"}));
    if (tid % 25 == 24) writer.commit("");
  }
  EXPECT_LE(count_files("lost-"), 16U);
  EXPECT_EQ(read_trace(dir()).lost, writer.totals().lost);
  const auto gaps = read_back({dir()}).gaps;
  EXPECT_EQ(gaps.size(), given.size());
  for (const trace::Gap& gap : gaps) {
    const trace::Gap& original = given.at(size_t(gap.origin.tid));
    EXPECT_GE(gap.begin, original.begin);
    EXPECT_EQ(gap.end, original.end);
    EXPECT_EQ(gap.count, original.count);
  }
}

TEST_F(FormatTest, BabeltraceShowsTheKindOfAnEvent) {
  TraceWriter writer({.directory = dir()});
  const std::vector<std::string> labels = {"begin", "end", "counter", "printf", "state", "state_clear"};
  writer.begin_run({1, 1, 1}, 0, 0);
  for (size_t i = 0; i < labels.size(); ++i) {
    EventClass type = event_class("k:k", {}, MarkerKind(i + 1));
    type.restated = type.kind == MarkerKind::kState;
    writer.add(writer.declare(type), i, {});
  }
  writer.end_run();
  writer.commit("");
  const Trace trace = read_trace(dir());
  for (size_t i = 0; i < labels.size(); ++i) {
    EXPECT_TRUE(trace.events.at(i).has_context(labels[i])) << trace.events[i];
    EXPECT_EQ(trace.events[i].has_context("restated"), labels[i] == "state");
  }
}

TEST_F(FormatTest, AnyMarkerNameSurvives) {
  std::string every_byte;
  for (int byte = 1; byte < 256; ++byte) every_byte += char(byte);
  const std::vector<std::string> names = {every_byte, "a\"; };", "*/ x /*", "\\", "%41 id=9", "\0011", "é:ü"};
  TraceWriter writer({.directory = dir(), .session = every_byte, .host = "h*/\""});
  writer.begin_run({1, 1, 1}, 0, 0);
  for (const std::string& name : names)
    writer.add(writer.declare(event_class(name, {}, MarkerKind::kEvent, name)), 1, {});
  writer.end_run();
  writer.commit("");
  const Result shown = run_ok({"babeltrace2", dir()});
  EXPECT_EQ(shown.err, "");
  trace::TraceReader reader({dir()});
  EXPECT_EQ(reader.info().session, every_byte);
  for (const std::string& name : names) {
    EXPECT_TRUE(contains(shown.out, " " + name + ": {"));
    const EventClass& type = *std::get<trace::Event>(*reader.next()).type;
    EXPECT_EQ(type.name, name);
    EXPECT_EQ(type.format, name);
  }
}

TEST_F(FormatTest, AnyFieldNamesSurviveInAnyOrder) {
  std::vector<std::string> pool = {"x",         "_x",        "x_",
                                   "x_length",  "_x_length", "x_cut_from",
                                   "x_tail",    "x_is_null", "x_tail_length",
                                   "event",     "string",    "Bool",
                                   "_Bool",     "u8_t",      "id",
                                   "timestamp", "pid",       "1",
                                   "_",         "v",         "packet_size"};
  // Names that babeltrace2 cannot always take as they are.
  const std::vector<std::string> worst = {"__x", "_event", "_1", "__", "_u8_t"};
  std::mt19937_64 random(1);
  TraceWriter writer({.directory = dir()});
  std::deque<EventClass> classes;
  std::vector<std::string> described;
  const std::string odd = "a\0b"s;
  constexpr size_t kExact = 100;
  writer.begin_run({1, 1, 1}, 0, 0);
  for (size_t i = 0; i < 2 * kExact; ++i) {
    if (i == kExact) pool.insert(pool.end(), worst.begin(), worst.end());
    std::shuffle(pool.begin(), pool.end(), random);
    EventClass& type = classes.emplace_back(event_class("f:f"));
    std::vector<FieldValue> values;
    for (size_t f = 0; f < shm::kMaxSiteFields; ++f) {
      const auto field = std::array{FieldType::kU8, FieldType::kString, FieldType::kBytes}[random() % 3];
      type.fields.push_back({pool[f], field});
      values.push_back(field == FieldType::kU8 ? number_value(int64_t(f))
                       : f == 3                ? FieldValue{}
                                               : text_value(odd, 9));
    }
    writer.add(writer.declare(type), i, values);
    described.push_back(describe({{1, 1, 1}, i, &type, values}));
  }
  writer.end_run();
  writer.commit("");
  EXPECT_EQ(read_back({dir()}).events, described);
  const Trace trace = read_trace(dir());
  ASSERT_EQ(trace.events.size(), 2 * kExact);
  for (size_t i = 0; i < kExact; ++i) {
    const Value fields = trace.events[i].fields();
    for (size_t f = 0; f < shm::kMaxSiteFields; ++f) {
      const auto& [name, type, style, role] = classes[i].fields[f];
      if (type == FieldType::kU8) {
        EXPECT_EQ(fields[name].integer(), int64_t(f)) << name;
      } else {
        EXPECT_EQ(fields[name].kind(),
                  type == FieldType::kString ? Value::Kind::kString : Value::Kind::kArray)
            << name;
      }
    }
  }
}

TEST_F(FormatTest, DeclaredRolesAreStoredAndOthersAreInferred) {
  using trace::FieldRole;
  using trace::Role;
  EventClass own = event_class("pool:give", {{"slot", FieldType::kPointer, {}, FieldRole::kBlock}});
  own.role = Role::kFree;
  const FieldValue value = number_value(16);
  TraceWriter writer({.directory = dir()});
  writer.begin_run({1, 1, 1}, 0, 0);
  writer.add(writer.declare(own), 1, {&value, 1});
  writer.add(writer.declare(event_class("malloc:free", {{"ptr", FieldType::kPointer}})), 2, {&value, 1});
  writer.add(writer.declare(event_class("sched:run", {{"job", FieldType::kU64}})), 3, {&value, 1});
  writer.end_run();
  writer.commit("");

  std::vector<std::pair<Role, FieldRole>> roles;
  trace::TraceReader reader({dir()});
  while (const trace::Record* record = reader.next()) {
    const EventClass& type = *std::get<trace::Event>(*record).type;
    roles.emplace_back(type.role, type.fields[0].role);
  }
  const std::pair release(Role::kFree, FieldRole::kBlock);
  EXPECT_EQ(roles, (std::vector{release, release, {Role::kNone, FieldRole::kNone}}));
  const std::string metadata = read_file(file("metadata"));
  EXPECT_EQ(metadata.find(" role=free"), metadata.rfind(" role="));
  EXPECT_EQ(read_trace(dir()).events.size(), 3U);
}

TEST_F(FormatTest, EmptyStringsStayEmptyInBabeltraceAndTheirClassesAreBounded) {
  EventClass type = event_class("e:e");
  for (size_t i = 0; i < 9; ++i) type.fields.push_back({"f" + std::to_string(i), FieldType::kString});
  std::vector<std::string> described;
  const auto write = [&](uint64_t count, uint64_t patterns) {
    TraceWriter writer({.directory = dir(), .resume = true});
    writer.begin_run({1, 1, 1}, 0, 0);
    for (uint64_t i = 0; i < count; ++i) {
      std::vector<FieldValue> values(type.fields.size());
      for (size_t f = 0; f < values.size(); ++f)
        values[f] = text_value((i % patterns >> f & 1) != 0 ? "" : "full");
      writer.add(writer.declare(type), described.size(), values);
      described.push_back(describe({{1, 1, 1}, described.size(), &type, values}));
    }
    writer.end_run();
    writer.commit("");
    return writer.declare(event_class("e:next"));
  };
  write(100, 4);
  for (const TraceEvent& event : read_trace(dir()).events) {
    EXPECT_EQ(event.string("f0"), (event.time & 1) != 0 ? "" : "full");
    EXPECT_EQ(event.string("f1"), (event.time & 2) != 0 ? "" : "full");
  }
  EXPECT_EQ(write(512, 512), 257U);
  EXPECT_EQ(write(512, 512), 257U);
  EXPECT_EQ(read_back({dir()}).events, described);
}

TEST_F(FormatTest, LargestEventsAreKeptAndLargerValuesAreCut) {
  EventClass type = event_class("big:big");
  for (size_t i = 0; i < shm::kMaxFields; ++i)
    type.fields.push_back({"f" + std::to_string(i), FieldType::kString});
  const std::string text(shm::kMaxFieldBytes + 1, 'x');
  const std::vector<FieldValue> given(shm::kMaxFields, text_value(text));
  const std::vector<FieldValue> kept(shm::kMaxFields,
                                     text_value(std::string_view(text).substr(1), text.size()));
  TraceWriter writer({.directory = dir()});
  // Going back in time sends the second run to a merged lane.
  for (const std::vector<uint64_t>& times : {std::vector<uint64_t>{1, 2}, {4, 3}}) {
    writer.begin_run({1, 1, 1}, 0, 0);
    for (const uint64_t time : times) writer.add(writer.declare(type), time, given);
    writer.end_run();
  }
  writer.commit("");
  EXPECT_EQ(run_ok({"babeltrace2", "--output-format=dummy", dir()}).err, "");
  const ReadBack ours = read_back({dir()});
  ASSERT_EQ(ours.events.size(), 4U);
  for (uint64_t i = 0; i < 4; ++i) EXPECT_TRUE(ours.events[i] == describe({{1, 1, 1}, i + 1, &type, kept}));
}

TEST_F(FormatTest, ReaderMergesDirectoriesInTimeOrder) {
  std::vector<std::string> directories;
  for (int64_t i = 0; i < 3; ++i) {
    TraceWriter writer({.directory = directories.emplace_back(scratch(std::to_string(i)))});
    writer.declare(event_class("other:" + std::to_string(i)));
    for (int64_t n = i; n < 300; n += 3) write_run(writer, 1, {n}, n);
    writer.commit("");
  }
  EXPECT_EQ(read_back(directories).numbers, iota(300));
}

}  // namespace
}  // namespace shmtrace::test
