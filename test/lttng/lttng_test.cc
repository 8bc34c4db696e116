// Programs that are instrumented for LTTng-UST, built unchanged against shmtrace.

#include <fcntl.h>
#include <shmtrace/control.h>
#include <unistd.h>

#include <random>

#include "test/lttng/lttng_fixture.h"

namespace shmtrace::test {
namespace {

TEST_F(LttngTest, SameSourcesGiveTheSameNamesPayloadsAndLevelsAsLttng) {
  Args expected;
  {
    const LttngSession lttng;
    build(
        "gcc $C -DTRACEPOINT_CREATE_PROBES -DTRACEPOINT_DEFINE -c -xc legacy.h -o $S/legacy.o && "
        "gcc $C -DONE_SPELLING app.c probes.c $S/legacy.o $L -o " +
            lttng.path("app"),
        "lttng-ust");
    run_ok({lttng.path("app")}, lttng.options());
    expected = shown_events({lttng.finish()});
  }
  ASSERT_EQ(expected.size(), 38U);
  for (const std::string line :
       {"gcc -std=gnu99 -O2 -flto -Wl,--gc-sections $C app.c probes.c", "clang -std=c99 $C app.c probes.c",
        "g++ -std=c++11 $C -xc++ app.c probes.c", "clang++ -std=c++11 -O2 $C -xc++ app.c probes.c",
        "gcc -c $C probes.c -o $S/probes.o && g++ -std=c++20 -O1 $C -xc++ app.c -xnone $S/probes.o"}) {
    build(line + " $L -o $S/app");
    const Args ours = shown_events({record_ok({}, {scratch("app")}).directory});
    ASSERT_EQ(ours.size(), expected.size()) << line;
    for (size_t i = 0; i < ours.size(); ++i) EXPECT_EQ(ours[i], expected[i]) << line;
  }
}

TEST_F(LttngTest, BabeltraceMergesOurTraceWithLttngsInTrueOrder) {
  const LttngSession lttng;
  build(kWholePuppet + lttng.path("puppet"), "lttng-ust");
  build(kWholePuppet + scratch("puppet"));
  Process theirs({lttng.path("puppet")}, lttng.options());
  Process ours = start_shmtrace({"record", "-o", scratch("trace"), "--", scratch("puppet")});
  Args expected;
  for (int n = 0; n < 40; ++n) {
    Process& puppet = n % 2 == 0 ? theirs : ours;
    puppet.write_line(std::to_string(n));
    puppet.read_line();
    expected.push_back("TRACE_INFO (6) puppet:step, { n = " + std::to_string(n) + " }");
    // Each tracer measures the wall clock's offset for itself, so closer events have no order to promise.
    const uint64_t fired = now_ns();
    wait_until([&] { return now_ns() - fired > 1'000'000; });
  }
  EXPECT_EQ(theirs.finish().status, 0);
  EXPECT_EQ(ours.finish().status, 0);
  EXPECT_EQ(shown_events({scratch("trace"), lttng.finish()}), expected);
}

TEST_F(LttngTest, PrintShowsStylesAndFiltersSeeUnwrittenFields) {
  build("gcc $C app.c probes.c $L -o $S/app");
  const std::string trace = record_ok({}, {scratch("app")}).directory;
  const std::string text = shmtrace_ok({"print", trace}).out;
  for (const char* part :
       {" hex=0xfffe at=0xfffffffffffffffe\n", " port=-16216 host=0xc0a80001 ",
        " a=[1, -2, 4660] a_hex=[0x1, 0x0] s=[1, -2, 4660] s_hex=[0x1, 0xfffe, 0x1234]\n",
        " a=[256, -257, 13330] ", R"( state="below zero"(-3) colour="red"(0))",
        R"( state="busy"|"green"(7) )", " state=11 ", " n=1 shown=\"one\"\n", " o2=\"o\" o3=0.5\n"})
    EXPECT_TRUE(contains(text, part));
  const Value words = rows_with(shmtrace_json({"print", trace}), "name", "modern:words").at(0);
  EXPECT_EQ(words["fields"]["host"].integer(), 0xc0a80001);
  EXPECT_EQ(words["level"].string(), "warning");

  const auto filtered = [&](const std::string& marker, const std::string& filter) {
    return record_ok({"-e", marker, "--filter", filter}, {scratch("app")}).trace();
  };
  EXPECT_EQ(filtered("modern:hidden", "twice == 4").values("modern:*", "n"), Numbers{2});
  EXPECT_EQ(filtered("modern:hidden", "text == \"on*\" || half < 0.2").values("modern:*", "n"),
            (Numbers{0, 1}));
  EXPECT_EQ(filtered("modern:packed", "before < 0 && half < 1").values("modern:*", "after"), Numbers{2});
  EXPECT_EQ(filtered("modern:network", "$tid > 0").named("modern:*").at(1).field("s").integers(),
            (Numbers{256, -257, 13330}));
  EXPECT_EQ(filtered("modern:wide", "d3 > 0.7").values("modern:*", "o1"), Numbers{-2});
  EXPECT_EQ(filtered("modern:words", "host == 0xc0a80001").count("modern:*"), 1U);
  EXPECT_EQ(filtered("lttng_ust_tracef:*", "msg == \"plain*\"").count("lttng_ust_*"), 1U);
  const Recording unseen = record_command({"-e", "modern:wide", "--filter", "e0 > 0"}, {scratch("app")});
  EXPECT_TRUE(contains(unseen.err, "cannot see field 'e0'"));
}

TEST_F(LttngTest, TriggerAndSnapshotTakeEventsWithManyFields) {
  build("gcc $C app.c probes.c $L -o $S/app");
  shmtrace_ok({"enable", "modern:*"});
  Process trigger = start_shmtrace(
      {"trigger", "-o", scratch("out"), "--on", "modern:wide", "--filter", "a0 == 2", "--count", "1"});
  trigger.wait_for_stderr("watching");
  run_ok({scratch("app")});
  EXPECT_EQ(trigger.wait().status, 0);
  EXPECT_EQ(read_trace(scratch("out/snapshot-000001")).values("modern:wide", "o1"), (Numbers{-1, -2}));
}

TEST_F(LttngTest, CxxObjectsWorkAndVersionOneLeavesTheOldNamesFree) {
  build("g++ -std=c++11 $C objects.cc $L -o $S/objects");
  const TraceEvent event = record_ok({}, {scratch("objects")}).trace().only("objects:seen");
  EXPECT_EQ(event.string("longer"), "a head and a tail on the heap");
  EXPECT_EQ(event.integer("side"), -1);
}

TEST_F(LttngTest, ProviderMayBeInASharedLibraryOrAnArchive) {
  build(
      "gcc $C -fPIC -fvisibility=hidden -DTRACEPOINT_CREATE_PROBES -c step.c -o $S/probes.o && "
      "gcc $C -fPIC -fvisibility=hidden -DTRACEPOINT_DEFINE -c step.c -o $S/points.o && "
      "gcc $C -c puppet.c -o $S/puppet.o && cd $S && ar rc libprobes.a probes.o && "
      "gcc -shared probes.o $L -o libprobes.so && gcc -shared probes.o points.o $L -o libboth.so");
  for (const std::string parts :
       {"libboth.so", "points.o libprobes.so $L", "points.o libprobes.a $L",
        "points.o probes.o -Wl,-Bstatic $(pkg-config --static --libs $P) -Wl,-Bdynamic"}) {
    build("cd $S && gcc -Wl,--as-needed,-rpath,$S puppet.o " + parts + " -o puppet");
    EXPECT_EQ(steps_of({scratch("puppet")}, "1\n2\n"), (Numbers{1, 2})) << parts;
  }
}

TEST_F(LttngTest, LibrariesKeepHiddenTracepointsApartAndNeverCallAProbeWithOtherArguments) {
  write_file(scratch("text.c"), "#include \"twin.h\"\nvoid text(void) { tracepoint(twin, same, \"a\"); }\n");
  write_file(scratch("number.c"), "#include \"twin.h\"\nvoid number(void) { tracepoint(twin, same, 42); }\n");
  write_file(scratch("main.c"), "void text(void), number(void);\nint main(void) { text(); number(); }\n");
  const auto library = [&](const std::string& name, const std::string& flags) {
    build("gcc $C -shared -fPIC -DTRACEPOINT_CREATE_PROBES -DTRACEPOINT_DEFINE $S/" + name + ".c " + flags +
          " $L -o $S/" + name + ".so");
  };
  const auto events = [&] { return record_ok({}, {scratch("main")}).trace().named("twin:same"); };
  const std::string points = " -DLTTNG_UST_TRACEPOINT_HIDDEN_DEFINITION";
  library("text", "-DTEXT");
  library("number", points + " -DLTTNG_UST_TRACEPOINT_PROVIDER_HIDDEN_DEFINITION");
  build("gcc $S/main.c $S/text.so $S/number.so -o $S/main");
  const TraceEvents both = events();
  ASSERT_EQ(both.size(), 2U);
  EXPECT_EQ(both[0].string("value"), "a");
  EXPECT_EQ(both[1].integer("value"), 42);
  EXPECT_FALSE(contains(run_ok({"nm", "-D", "--defined-only", scratch("number.so")}).out, "twin"));

  // The loader now gives the number's tracepoint the text's provider.
  library("number", points);
  const TraceEvents one = events();
  ASSERT_EQ(one.size(), 1U);
  EXPECT_EQ(one[0].string("value"), "a");
}

TEST_F(LttngTest, UnwrittenFieldsAreEvaluatedOnlyForAFilterAndNoFieldWhileOff) {
  write_file(scratch("lazy.c"),
             "#include \"twin.h\"\nint main(void) { tracepoint(twin, packed, 1); "
             "do_tracepoint(twin, listed, \"a\"); }\n");
  build("gcc $C -DTRACEPOINT_CREATE_PROBES -DTRACEPOINT_DEFINE $S/lazy.c $L -o $S/lazy");
  const auto evaluated = [&](const Args& options) {
    const Recording recording = record_ok(options, {scratch("lazy")});
    EXPECT_EQ(recording.trace().count("twin:*"), 2U);
    return recording.out;
  };
  EXPECT_EQ(run_ok({scratch("lazy")}).out, "");
  EXPECT_EQ(evaluated({}), "written\n");
  EXPECT_EQ(evaluated({"-e", "twin:*", "--filter", "unwritten == 1"}), "packed\nwritten\nlisted\n");
}

TEST_F(LttngTest, InstanceMayHaveTheClassOfAProviderInAnotherFile) {
  write_file(scratch("guest.h"),
             "#define LTTNG_UST_TRACEPOINT_INCLUDE \"guest.h\"\n#include <lttng/tracepoint.h>\n"
             "LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(puppet, steps, guest, visit, TP_ARGS(int, n, bool, b))\n"
             "#include <lttng/tracepoint-event.h>\n");
  write_file(scratch("guest.c"),
             "#include \"guest.h\"\nint main(void) { tracepoint(guest, visit, 7, 0); }\n");
  build("gcc $C -I$S -DTRACEPOINT_CREATE_PROBES -DTRACEPOINT_DEFINE $S/guest.c step.c $L -o $S/guest");
  EXPECT_EQ(record_ok({}, {scratch("guest")}).trace().values("guest:visit", "n"), Numbers{7});
}

TEST_F(LttngTest, DynamicLinkageTracesWhileAMatchingProviderIsLoaded) {
  build(
      "gcc $C -shared -fPIC -DTRACEPOINT_CREATE_PROBES step.c $L -o $S/probes.so && "
      "gcc $C -shared -fPIC -DTRACEPOINT_CREATE_PROBES -DNUMBER=double step.c $L -o $S/other.so && "
      "g++ $C -DTRACEPOINT_DEFINE -DTRACEPOINT_PROBE_DYNAMIC_LINKAGE -c -xc++ puppet.c -o $S/puppet.o && "
      "gcc $S/puppet.o $L -o $S/puppet && gcc $S/puppet.o -ldl -o $S/bare");
  const std::string load = "load " + scratch("probes.so") + "\n";
  EXPECT_EQ(steps_of({scratch("puppet")}, "1\n" + load + "2\nunload\n3\n" + load + "4\n"), (Numbers{2, 4}));
  EXPECT_EQ(steps_of({scratch("puppet")}, "load " + scratch("other.so") + "\n1\n" + load + "2\n"),
            Numbers{2});
  EXPECT_EQ(steps_of({"env", "LD_PRELOAD=" + scratch("probes.so"), scratch("bare")}, "1\n"), Numbers{1});
  EXPECT_EQ(steps_of({"env", "LD_LIBRARY_PATH=" + installed("lib"), scratch("bare")}, load + "1\n"),
            Numbers{1});
  EXPECT_EQ(run_ok({scratch("bare")}, {.stdin_file = scratch("input")}).out, "0\n0\n");
}

TEST_F(LttngTest, TwoProvidersOfOneTracepointAreBothCalledAndFilteredApart) {
  const std::string provider = "gcc $C -shared -fPIC -DTRACEPOINT_CREATE_PROBES step.c $L ";
  build(provider + "-o $S/one.so && " + provider + "-DFIELD=other -o $S/two.so && " +
        "gcc $C -DTRACEPOINT_DEFINE -DTRACEPOINT_PROBE_DYNAMIC_LINKAGE puppet.c $L -o $S/puppet && " +
        "gcc $C -DTRACEPOINT_DEFINE puppet.c $S/one.so $L -o $S/linked");
  const auto payloads = [&](const Args& options, const Args& puppet, const std::string& lines) {
    write_file(scratch("input"), lines);
    std::string text;
    for (const TraceEvent& event :
         record_ok(options, puppet, {.stdin_file = scratch("input")}).trace().named("puppet:step"))
      text += event.fields().text();
    return text;
  };
  const std::string load_two = "load " + scratch("two.so") + "\n";
  const std::string lines = "load " + scratch("one.so") + "\n1\n" + load_two + "2\n3\nunload\n4\n";
  EXPECT_EQ(payloads({}, {scratch("puppet")}, lines), "{n: 1}{n: 2}{other: 2}{n: 3}{other: 3}{n: 4}");
  EXPECT_EQ(payloads({"--filter", "other > 2"}, {scratch("puppet")}, lines), "{other: 3}");
  EXPECT_EQ(payloads({}, {scratch("linked")}, "1\n" + load_two + "2\nunload\n3\n"),
            "{n: 1}{n: 2}{other: 2}{n: 3}");
  // The loader would give both of these the first one's symbols.
  const std::string preload = "LD_PRELOAD=" + scratch("one.so") + ":" + scratch("two.so");
  EXPECT_EQ(payloads({}, {"env", preload, scratch("puppet")}, "1\n"), "{n: 1}{other: 1}");
  write_file(scratch("input"), "1\n");
  EXPECT_EQ(run_ok({"env", preload, scratch("puppet")}, {.stdin_file = scratch("input")}).out, "0\n");
}

TEST_F(LttngTest, LevelKeepsTheMarkersThatAreAtLeastThatSevere) {
  build(kWholePuppet + scratch("puppet"));
  Process puppet({scratch("puppet")});
  const auto evaluations = [&] {
    puppet.write_line("1");
    return puppet.read_line();
  };
  const auto markers_on = [&] {
    std::string on;
    for (const Value& row : shmtrace_json({"list"})) {
      if (row["name"].string().starts_with("puppet:") && row["enabled"].boolean())
        on += row["level"].string() + " ";
    }
    return on;
  };
  EXPECT_EQ(evaluations(), "0");
  for (const char* level : {"info", "6", "TRACE_INFO", "LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG", "Line"}) {
    shmtrace_ok({"enable", "puppet:*", "--level", level});
    EXPECT_EQ(markers_on(), "alert info ") << level;
  }
  EXPECT_EQ(evaluations(), "1");
  shmtrace_ok({"enable", "puppet:*", "--level", "Notice"});
  EXPECT_EQ(markers_on(), "alert ");
  EXPECT_EQ(evaluations(), "1");
  EXPECT_TRUE(contains(shmtrace_ok({"list"}).out, "  alert  n\n"));
  EXPECT_TRUE(contains(shmtrace_ok({"status"}).out, "'puppet:*', notice or more severe: matches 1 marker\n"));
  EXPECT_EQ(shmtrace_json({"status"}).at(0)["rules"].at(0)["level"].string(), "notice");

  EXPECT_TRUE(
      contains(shmtrace_ok({"enable", "puppet:*", "--level", "0"}).err, "at level emerg or more severe"));
  EXPECT_EQ(markers_on(), "");
  for (const char* level : {"15", "loud", "none"}) {
    const Result refused = shmtrace({"enable", "puppet:*", "--level", level});
    EXPECT_EQ(refused.status, 2);
    EXPECT_TRUE(contains(refused.err, "give 0 to 14, or one of emerg, alert"));
  }

  Control control;
  shmtrace_rule_options options{};
  options.level = "crit";
  EXPECT_TRUE(control.enable("default", "*", options));
  EXPECT_EQ(markers_on(), "alert ");
  options.level = "loud";
  EXPECT_EQ(control.enable("default", "*", options).code, SHMTRACE_INVALID);
}

TEST_F(LttngTest, NativeMarkerBesideTracepointsCountsAsDebugLine) {
  write_file(scratch("mixed.c"),
             "#include <shmtrace/shmtrace.h>\n#include \"step.h\"\n"
             "int main(void) { SHMTRACE_EVENT(\"puppet:native\"); tracepoint(puppet, step, 1, 0); }\n");
  build("gcc $C -DTRACEPOINT_CREATE_PROBES -DTRACEPOINT_DEFINE $S/mixed.c $L -o $S/mixed");
  const auto names = [&](const char* level) {
    return record_ok({"--level", level}, {scratch("mixed")}).trace().names();
  };
  EXPECT_EQ(names("debug_function"), Args{"puppet:step"});
  EXPECT_EQ(names("debug_line"), (Args{"puppet:native", "puppet:step"}));
}

TEST_F(LttngTest, OddLabelsAndSizesLeaveTheTraceReadable) {
  build("gcc $C edges.c $L -o $S/edges");
  const std::string directory = record_ok({}, {scratch("edges")}).directory;
  const Args shown = shown_events({directory});
  EXPECT_TRUE(contains(shown.at(0), R"(small = ( "\" }; */ \\ \n\e[2J, %41" : container = 1 ))"));
  EXPECT_TRUE(contains(shown.at(1), R"(small = ( "" : container = 2 ))"));
  EXPECT_TRUE(
      contains(shown.at(2), R"(( "above" : container = 255 ), large = ( "all below" : container = -1 ))"));
  const std::string text = shmtrace_ok({"print", directory}).out;
  EXPECT_TRUE(contains(text, "[2J, %41\"(1)"));
  EXPECT_FALSE(contains(text, "\x1b"));
  EXPECT_TRUE(contains(text, " pair=null none=[] list=null pair_2=1\n"));
  EXPECT_TRUE(contains(text, " pair=[5, 6] none=[] list=[5] pair_2=1\n"));

  const Trace trace = read_trace(directory);
  const TraceEvents sizes = trace.named("limits:sizes");
  ASSERT_EQ(sizes.size(), 4U);
  EXPECT_EQ(sizes[0].fields().text(), "{pair: [5, 6], none: [], _list_length: 0, list: [], pair_2: -1}");
  EXPECT_EQ(sizes[1].integer("pair_is_null"), 1);
  EXPECT_EQ(sizes[2].integer("list_cut_from"), 80000);
  EXPECT_EQ(sizes[2].field("pair").integers(), (Numbers{5, 6}));
  EXPECT_EQ(trace.only("lttng_ust_tracelog:LTTNG_UST_TRACEPOINT_LOGLEVEL_ERR").integer("msg_cut_from"),
            70000);
}

TEST_F(LttngTest, DamagedDescriptionsInASegmentLeaveTheTraceReadable) {
  build("gcc $C edges.c $L -o $S/edges");
  shmtrace_ok({"enable", "limits:*"});
  run_ok({scratch("edges")});
  const int segment = open((shm_dir() + "/" + list_directory(shm_dir()).back()).c_str(), O_RDWR);
  std::string sound(16384, '\0');
  ASSERT_EQ(pread(segment, sound.data(), sound.size(), 0), ssize_t(sound.size()));
  std::mt19937 random(1);
  size_t changed = 0;
  for (int round = 0; round < 30; ++round) {
    std::string damaged = sound;
    for (const auto& [from, to] : {std::pair{"limits:labels", "above"}, {"limits:sizes", "pair_2"}}) {
      const size_t begin = sound.find(from);
      const size_t end = sound.rfind(to);
      ASSERT_LT(begin, end);
      if (round != 0) damaged[begin + random() % (end - begin)] = "01234567899\"\\}\n"[random() % 16];
    }
    ASSERT_EQ(pwrite(segment, damaged.data(), damaged.size(), 0), ssize_t(damaged.size()));
    const std::string trace = scratch(std::to_string(round));
    shmtrace_ok({"snapshot", "-o", trace});
    run_ok({"babeltrace2", "--output-format=dummy", trace});
    const Result printed = shmtrace_ok({"print", trace});
    EXPECT_FALSE(contains(printed.err, "damaged"));
    changed += printed.out.find("pair=[5, 6] none=[] list=[5] pair_2=1") == std::string::npos ? 1 : 0;
  }
  close(segment);
  EXPECT_GT(changed, 0U);
  EXPECT_LT(changed, 30U);
}

TEST_F(LttngTest, TooManyFieldsOrAnUnsupportedTypeIsACompileErrorThatSaysSo) {
  std::string fields;
  for (int i = 0; i < 55; ++i) fields += "ctf_string(f" + std::to_string(i) + ", 0) ";
  const auto errors = [&](const std::string& extra) {
    const Result result = compile("gcc -fsyntax-only $C '-DEXTRA=" + extra + "' edges.c");
    EXPECT_NE(result.status, 0);
    return result.err;
  };
  EXPECT_TRUE(
      contains(errors(fields), "at most 56 fields, and a text sequence counts as two: limits:labels"));
  EXPECT_TRUE(contains(errors("ctf_integer(double, ratio, n)"), "unsupported type for the field ratio"));
}

}  // namespace
}  // namespace shmtrace::test
