// The stacks that `record --profile` finds in programs that were not prepared.
#include <elf.h>

#include <csignal>
#include <cstring>
#include <random>
#include <set>

#include "test/profile/profile_fixture.h"

namespace shmtrace::test {
namespace {

using Unwinding = ProfileTest;

TEST_F(Unwinding, SamplesGiveEachFunctionItsTimeWithWholeStacksAndInlinedCalls) {
  const Recording recording = record_ok({"--profile"}, {build(), "both"});
  EXPECT_TRUE(contains(recording.err, " 0 lost"));
  EXPECT_TRUE(contains(recording.err, "to see it: shmtrace report --profile "));
  EXPECT_FALSE(contains(recording.err, "warning"));
  const FoldedStacks stacks = folded(recording.directory);
  EXPECT_GT(stacks.with(), 150 * kMs) << stacks;
  EXPECT_NEAR(stacks.share({"workload;_start;", ";main;both;heavy;spin"}), 0.75, 0.1) << stacks;
  EXPECT_NEAR(stacks.share({"workload;_start;", ";main;both;light;spin"}), 0.25, 0.1) << stacks;

  const Trace trace = recording.trace();
  double sum = 0;
  for (const int64_t ns : trace.values("profile:cpu", "duration_ns")) sum += double(ns);
  EXPECT_EQ(sum, stacks.with());
  EXPECT_EQ(trace.only("shmtrace:profiling").integer("rate_hz"), 999);
  EXPECT_EQ(trace.count("shmtrace:process_start"), 0U) << "the program was given the runtime";
  EXPECT_TRUE(contains(shmtrace_ok({"print", recording.directory}).out, "<- heavy (workload.c:16) <- both"));
}

TEST_F(Unwinding, RateSetsWhatASampleStandsFor) {
  const Numbers durations = record_ok({"--profile", "--profile-rate", "200"}, {build(), "both"})
                                .trace()
                                .values("profile:cpu", "duration_ns");
  EXPECT_EQ(std::set(durations.begin(), durations.end()), std::set<int64_t>{5'000'000});
  EXPECT_GT(durations.size(), 25U);
}

// The second plugin is loaded where the first was.
TEST_F(Unwinding, ThreadsForksExecsAndPluginsAreFollowed) {
  const std::string first = build({"-shared", "-fPIC"}, "first.so");
  run_ok({"cp", first, scratch("second.so")});
  run_ok({"cp", build(), scratch("other")});
  const Recording recording =
      record_ok({"--profile"}, {"sh", "-c", "\"$@\"; true", "sh", scratch("workload"), "family", first,
                                scratch("second.so"), scratch("other")});
  const FoldedStacks stacks = folded(recording.directory);
  for (const Args& path : std::vector<Args>{{"workload;", "clone", ";in_thread;spin"},
                                            {"workload;_start;", ";family;call_plugin;in_plugin"},
                                            {"workload;_start;", ";family;call_plugin;in_second_plugin"},
                                            {"workload;_start;", ";family;in_child"},
                                            {"other;_start;", ";main;after_exec"}})
    EXPECT_GT(stacks.with(path), 15 * kMs) << path.back() << " in\n" << stacks;
  const auto rows = shmtrace_json({"report", "--profile", recording.directory});
  EXPECT_EQ(rows_with(rows, "name", "in_plugin").at(0)["module"].string(), first);
  EXPECT_EQ(rows_with(rows, "name", "in_second_plugin").at(0)["module"].string(), scratch("second.so"));
  EXPECT_GT(folded(recording.directory, {"--filter", "$thread == \"helper\""}).share({"in_thread"}), 0.8);
}

TEST_F(Unwinding, StacksGoOnThroughSignalFramesAndTheVdso) {
  const FoldedStacks handler = profile_of({build(), "signal"});
  EXPECT_GT(handler.share({";_start;", ";main;interrupted;", ";[signal];on_signal;spin"}), 0.8) << handler;

  const Recording clocks = record_ok({"--profile"}, {scratch("workload"), "clocks"});
  const FoldedStacks stacks = folded(clocks.directory);
  EXPECT_GT(stacks.share({";_start;", ";main;read_clocks"}), 0.9) << stacks;
  double in_vdso = 0;
  for (const Value& row :
       rows_with(shmtrace_json({"report", "--profile", clocks.directory}), "module", "[vdso]"))
    in_vdso += row["self_ns"].number();
  EXPECT_GT(in_vdso, stacks.with() / 5) << stacks;
}

TEST_F(Unwinding, StaticAndFixedProgramsAndThoseOfLldAreUnwoundToo) {
  for (const Args& flags : std::vector<Args>{{"-static", "-DNO_PLUGINS"}, {"-no-pie"}, {"-fuse-ld=lld"}}) {
    const FoldedStacks stacks = profile_of({build(flags), "clocks"});
    EXPECT_GT(stacks.share({";_start;", ";main;read_clocks"}), 0.9) << flags[0] << '\n' << stacks;
  }
}

#ifdef __x86_64__
TEST_F(Unwinding, GeneratedCodeIsPassedByItsFramePointer) {
  const FoldedStacks stacks = profile_of({build(), "generated"});
  EXPECT_GT(stacks.share({";_start;", ";main;run_generated;[unknown];light"}), 0.8) << stacks;
}
#endif

TEST_F(Unwinding, StrippedFunctionsAddUpAndAreNamedWhenTheirDebugFileTurnsUp) {
  run_ok({"mkdir", scratch("symbols")});
  run_ok({"cp", build(), scratch("symbols/workload")});
  run_ok({"strip", scratch("workload")});
  const Recording recording = record_ok({"--profile"}, {scratch("workload"), "both"});
  EXPECT_TRUE(contains(recording.err, "SHMTRACE_DEBUG_PATH"));
  const Value hottest = shmtrace_json({"report", "--profile", recording.directory}).at(0);
  const std::string name = hottest["name"].string();
  ASSERT_TRUE(name.starts_with("workload+0x")) << name;
  EXPECT_TRUE(contains(run_ok({"nm", scratch("symbols/workload")}).out, name.substr(11) + " T heavy\n"));
  EXPECT_GT(hottest["self_ns"].number(), 100 * kMs);

  const Value named = parse_json_lines(shmtrace_ok({"report", "--profile", "--json", recording.directory},
                                                   {.env = {"SHMTRACE_DEBUG_PATH=" + scratch("symbols")}})
                                           .out)
                          .at(0);
  EXPECT_EQ(named["name"].string(), "heavy");
  EXPECT_EQ(named["samples"].integer(), hottest["samples"].integer());
}

TEST_F(Unwinding, AStackThatWasCutIsMarkedAndALargerCopyHoldsIt) {
  const Recording recording = record_ok({"--profile"}, {build(), "deep"});
  const FoldedStacks cut = folded(recording.directory);
  EXPECT_GT(cut.share({"workload;[cut];descend;descend;", ";light"}), 0.8) << cut;
  const Result report = shmtrace_ok({"report", "--profile", recording.directory});
  EXPECT_TRUE(contains(report.out, "% in stacks that were cut"));
  EXPECT_TRUE(contains(report.err, "record with a larger --profile-stack"));

  const FoldedStacks whole = profile_of({scratch("workload"), "deep"}, {"--profile-stack", "64K"});
  EXPECT_GT(whole.share({";_start;", ";main;descend;", ";light"}), 0.8) << whole;
}

TEST_F(Unwinding, DamagedTablesOnlyCutStacks) {
  const std::string sound = read_file(build());
  Elf64_Ehdr header;
  memcpy(&header, sound.data(), sizeof header);
  Elf64_Phdr index{};
  for (size_t i = 0; index.p_type != PT_GNU_EH_FRAME; ++i)
    memcpy(&index, &sound.at(header.e_phoff + i * sizeof index), sizeof index);
  Args command = {"sh", "-c", "for each; do \"$each\" light; done", "sh"};
  for (unsigned seed = 0; seed < 12; ++seed) {
    std::mt19937 random(seed);
    std::string damaged = sound;
    for (unsigned n = 0; n < 30 * (seed + 1); ++n)
      damaged.at(index.p_offset + random() % 900) = char(random());
    command.push_back(scratch("damaged" + std::to_string(seed)));
    write_file(command.back(), damaged);
    chmod(command.back().c_str(), 0700);
  }
  const FoldedStacks stacks = profile_of(command);
  EXPECT_GT(stacks.share({"light"}), 0.7) << stacks;
  EXPECT_GT(stacks.share({"[cut]"}), 0.3) << stacks;
}

// The buffers hold a few hundred samples, and the recorder is stopped for 2,000.
TEST_F(Unwinding, LostSamplesAreCountedWhetherOrNotOthersFollow) {
  const std::string program = build();
  for (const bool goes_on : {true, false}) {
    Process server({program, "serve"});
    server.expect_line("ready");
    Process recorder =
        start_profiling(server.pid(), {"--profile-rate", "10000", "--profile-stack", "64K", "--force"});
    recorder.suspend();
    ask(server);
    if (!goes_on) server.finish();
    recorder.signal(SIGCONT);
    if (goes_on) ask(server);
    const Result result = goes_on ? recorder.stop(SIGINT) : recorder.wait();
    EXPECT_TRUE(contains(result.err, "lost (profile "));
    const Trace trace = read_trace(scratch("trace"));
    const bool kernel_counts = std::stoi(read_file("/proc/sys/kernel/osrelease")) >= 6;
    EXPECT_GT(trace.lost, goes_on || kernel_counts ? 500U : 0U);
    EXPECT_TRUE(contains(shmtrace_ok({"report", "--profile", scratch("trace")}).err, "lost in the trace"));
    EXPECT_EQ(shmtrace_json({"report", "--profile", scratch("trace")}).at(0)["lost"].unsigned_integer(),
              trace.lost);
  }
}

TEST_F(Unwinding, EachChunkOfARotatedTraceHasItsOwnStacksAndNames) {
  Process server({build(), "serve"});
  server.expect_line("ready");
  Process recorder = start_profiling(server.pid(), {"--rotate-every", "1ms"});
  while (!exists(scratch("trace/chunk-000004"))) ask(server);
  recorder.stop(SIGINT);
  const FoldedStacks stacks = folded(scratch("trace/chunk-000003"));
  EXPECT_GT(stacks.share({"workload;_start;", ";serve"}), 0.9) << stacks;
  EXPECT_TRUE(contains(shmtrace_ok({"report", "--profile", scratch("trace/chunk-000003")}).out, "at 999 Hz"));
}

TEST_F(Unwinding, DebiansSqliteHasWholeStacks) {
  const FoldedStacks stacks =
      profile_of({"sqlite3", ":memory:",
                  "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 400000) "
                  "SELECT count(DISTINCT printf('%x', i * 7919 % 100003)) FROM n"});
  EXPECT_LT(stacks.share({"[cut]"}), 0.05) << stacks;
  EXPECT_GT(stacks.share({";sqlite3_step;sqlite3VdbeExec"}), 0.8) << stacks;
}

}  // namespace
}  // namespace shmtrace::test
