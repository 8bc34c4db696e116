// Binaries that were built against Debian's LTTng-UST, traced unchanged through the stand-in libraries.

#include <glob.h>

#include <algorithm>

#include "test/lttng/lttng_fixture.h"

namespace shmtrace::test {
namespace {

class PrebuiltTest : public LttngTest {
 protected:
  void prebuild(const std::string& line) const { build(line, "lttng-ust"); }

  void prebuild_app(const std::string& compiler, const std::string& output) const {
    prebuild(compiler +
             " $C -DTRACEPOINT_CREATE_PROBES -DTRACEPOINT_DEFINE -c -xc legacy.h -o $S/legacy.o && " +
             compiler + " $C -DONE_SPELLING app.c probes.c $S/legacy.o $L -o " + output);
  }

  static ProcessOptions with_stand_in() {
    return {.env = {"LD_LIBRARY_PATH=" + installed("lib/shmtrace-lttng")}};
  }

  static std::string debian_library(const std::string& name) {
    glob_t found{};
    const bool is_there = glob(("/usr/lib/*/" + name).c_str(), 0, nullptr, &found) == 0;
    const std::string path = is_there ? found.gl_pathv[0] : "";
    globfree(&found);
    return path;
  }
};

TEST_F(PrebuiltTest, OneBinaryGivesTheSameNamesPayloadsAndLevelsAsUnderLttng) {
  const LttngSession lttng;
  prebuild_app("gcc -O2", lttng.path("app"));
  run_ok({lttng.path("app")}, lttng.options());
  const Args expected = shown_events({lttng.finish()});
  ASSERT_EQ(expected.size(), 38U);
  // With _LGPL_SOURCE, a tracepoint has part of the library compiled in.
  prebuild_app("gcc -D_LGPL_SOURCE -no-pie -fno-pic", scratch("inlined"));
  for (const std::string& app : {lttng.path("app"), scratch("inlined")}) {
    const Recording recording = record_ok({"--lttng"}, {app});
    EXPECT_FALSE(contains(recording.err, "warning"));
    const Args ours = shown_events({recording.directory});
    ASSERT_EQ(ours.size(), expected.size()) << app;
    for (size_t i = 0; i < ours.size(); ++i) EXPECT_EQ(ours[i], expected[i]) << app;
  }
}

TEST_F(PrebuiltTest, FiltersAndLevelsKeepWhatLttngsKeep) {
  const LttngSession lttng;
  const std::pair<std::string, std::string> rules[] = {
      {"modern:hidden", "twice == 4 || text == \"on*\""},
      {"modern:packed", "before < 0 && half < 1"},
      {"modern:enums", "state & 06 == 0x2UL || -state == +3"},
      {"modern:wide", "~a0 >> 1 << 1 == -4 && $ctx.vpid == $ctx.vtid && $ctx.cpu_id >= 0"},
      {"lttng_ust_tracef:*", "msg == \"plain*\" && $ctx.procname == \"app\""}};
  lttng.command({"disable-event", "--userspace", "--all-events"});
  shmtrace_ok({"create", "ours", "-o", scratch("trace")});
  for (const auto& [name, filter] : rules) {
    lttng.command({"enable-event", "--userspace", name, "--filter", filter});
    shmtrace_ok({"enable", "-s", "ours", name, "--filter", filter});
  }
  lttng.command({"enable-event", "--userspace", "lttng_ust_tracelog:*", "--loglevel", "TRACE_NOTICE"});
  shmtrace_ok({"enable", "-s", "ours", "lttng_ust_tracelog:*", "--level", "TRACE_NOTICE"});
  shmtrace_ok({"start", "ours"});
  prebuild_app("gcc", lttng.path("app"));
  run_ok({lttng.path("app")}, lttng.options());
  run_ok({lttng.path("app")}, with_stand_in());
  shmtrace_ok({"destroy", "ours"});
  const Args expected = shown_events({lttng.finish()});
  EXPECT_EQ(expected.size(), 10U);
  EXPECT_EQ(shown_events({scratch("trace")}), expected);
}

TEST_F(PrebuiltTest, TracepointsAreListedAndOffUntilEnabledWithNoThreadOrDescriptor) {
  prebuild(kWholePuppet + scratch("puppet"));
  Process puppet({scratch("puppet")}, with_stand_in());
  const auto step = [&](const std::string& number) {
    puppet.write_line(number);
    puppet.read_line();
  };
  step("1");
  const Value listed = rows_with(shmtrace_json({"list"}), "name", "puppet:step").at(0);
  EXPECT_EQ(listed["fields"].text() + listed["level"].string(), R"(["n"]info)");
  EXPECT_FALSE(listed["enabled"].boolean());
  shmtrace_ok({"enable", "puppet:*"});
  step("2");
  shmtrace_ok({"disable", "puppet:*"});
  step("3");
  EXPECT_EQ(list_directory("/proc/" + puppet.pid_text() + "/task").size(), 1U);
  EXPECT_EQ(list_directory("/proc/" + puppet.pid_text() + "/fd").size(), 3U);
  shmtrace_ok({"snapshot", "-o", scratch("trace")});
  EXPECT_EQ(read_trace(scratch("trace")).values("puppet:step", "n"), Numbers{2});
}

TEST_F(PrebuiltTest, NoFieldIsEvaluatedWhileOffAndAnUnwrittenOneOnlyForAFilter) {
  write_file(scratch("lazy.c"), "#include \"twin.h\"\nint main(void) { tracepoint(twin, packed, 1); }\n");
  prebuild("gcc $C -DTRACEPOINT_CREATE_PROBES -DTRACEPOINT_DEFINE $S/lazy.c $L -o $S/lazy");
  EXPECT_EQ(record_ok({"--lttng", "-e", "twin:same", "--filter", "value"}, {scratch("lazy")}).out, "");
  EXPECT_EQ(record_ok({"--lttng"}, {scratch("lazy")}).out, "");
  const Recording filtered = record_ok({"--lttng", "--filter", "unwritten == 1"}, {scratch("lazy")});
  EXPECT_EQ(filtered.out, "packed\n");
  EXPECT_EQ(filtered.trace().count("twin:packed"), 1U);
}

TEST_F(PrebuiltTest, EventsMayNestAndBeLong) {
  prebuild("gcc $C nested.c $L -o $S/nested");
  const Trace trace = record_ok({"--lttng"}, {scratch("nested")}).trace();
  EXPECT_EQ(trace.values("nested:level", "depth"), iota(3));
  EXPECT_EQ(trace.strings("nested:level", "before"), (Args{"inner", "middle", "outer"}));
  EXPECT_EQ(trace.strings("nested:level", "after"), trace.strings("nested:level", "before"));
  EXPECT_EQ(trace.strings("nested:text", "text"), (Args{"xxx", std::string(65536, 'x'), ""}));
  const TraceEvent cut = record_ok({"--lttng", "--filter", "size > 3 && head == 'xx'"}, {scratch("nested")})
                             .trace()
                             .only("nested:text");
  EXPECT_EQ(cut.integer("text_cut_from"), 100000);
  EXPECT_EQ(cut.field("bytes").integers(), Numbers(65536, 'x'));
}

TEST_F(PrebuiltTest, UnsignedFieldAgainstANegativeNumberGetsAWarning) {
  prebuild(kWholePuppet + scratch("puppet") + " -DFIELD_TYPE=size_t");
  write_file(scratch("input"), "1\n-1\n");
  const auto filtered = [&](const char* filter) {
    return record_ok({"--lttng", "--filter", filter}, {scratch("puppet")}, {.stdin_file = scratch("input")});
  };
  EXPECT_TRUE(contains(filtered("-1 == n").err, "is unsigned and so never negative"));
  const Recording advised = filtered("n == ~0");
  EXPECT_FALSE(contains(advised.err, "warning"));
  EXPECT_EQ(advised.trace().count("puppet:step"), 1U);
}

TEST_F(PrebuiltTest, ProviderCanBeUnloadedWhileThreadsAreInItsTracepoints) {
  prebuild("gcc $C -shared -fPIC -DTRACEPOINT_CREATE_PROBES step.c $L -o $S/probes.so");
  for (const std::string flags : {"-ldl", "-D_LGPL_SOURCE $L"}) {
    prebuild("gcc $C -DTRACEPOINT_DEFINE -DTRACEPOINT_PROBE_DYNAMIC_LINKAGE churn.c -pthread " + flags +
             " -o $S/churn");
    // Sampling keeps the trace small, though each event still goes through the provider.
    const Recording recording = record_ok({"--lttng", "--filter", "n >= 0", "--sample", "1000"},
                                          {scratch("churn"), scratch("probes.so")});
    EXPECT_EQ(recording.out, "3 threads\n");
    EXPECT_GT(recording.trace().count("puppet:step"), 0U);
  }
  EXPECT_EQ(record_ok({"--lttng", "-e", "puppet:alarm"}, {scratch("churn"), scratch("probes.so")})
                .trace()
                .values("puppet:alarm", "n"),
            iota(101));
}

TEST_F(PrebuiltTest, TwoProvidersAreBothCalledAndOneWithOtherArgumentsIsNot) {
  const std::string provider = "gcc $C -shared -fPIC -DTRACEPOINT_CREATE_PROBES step.c $L ";
  prebuild(provider + "-o $S/one.so && " + provider + "-DFIELD=other -o $S/two.so && " + provider +
           "-DNUMBER=double -o $S/odd.so && gcc $C -DTRACEPOINT_DEFINE -DTRACEPOINT_PROBE_DYNAMIC_LINKAGE "
           "puppet.c -o $S/puppet");
  write_file(scratch("input"), "load " + scratch("odd.so") + "\n0\nload " + scratch("one.so") + "\n1\nload " +
                                   scratch("two.so") + "\n2\nunload\n3\n");
  std::string payloads;
  for (const TraceEvent& event : record_ok({"--lttng"}, {scratch("puppet")}, {.stdin_file = scratch("input")})
                                     .trace()
                                     .named("puppet:*"))
    payloads += event.fields().text();
  EXPECT_EQ(payloads, "{n: 1}{n: 2}{other: 2}{n: 3}");
  EXPECT_TRUE(contains(record_ok({}, {scratch("puppet")}).err,
                       "puppet is linked with LTTng; to record its tracepoints, add --lttng"));
}

TEST_F(PrebuiltTest, AnotherAbiGetsAMessageAndRunsUntraced) {
  prebuild("gcc $C other_abi.c $L -o $S/later");
  EXPECT_TRUE(contains(
      run_ok({scratch("later")}, with_stand_in()).err,
      "provider 'future' runs untraced: it was built for version 4 of LTTng-UST's provider interface"));
  write_file(scratch("empty.c"), "int main(void) { return 0; }\n");
  prebuild(
      "cd $S && gcc -shared empty.c -Wl,-soname,liblttng-ust.so.0 -o liblttng-ust.so.0 && "
      "gcc empty.c -Wl,--no-as-needed,-rpath,$S liblttng-ust.so.0 -o earlier");
  for (const Args& options : {Args{"--lttng"}, Args{}}) {
    EXPECT_TRUE(
        contains(record_ok(options, {scratch("earlier")}).err,
                 "is linked with liblttng-ust.so.0, and shmtrace stands in only for LTTng-UST 2.13's"));
  }
}

TEST_F(PrebuiltTest, RecordSaysWhatToDoAndGetsPastAnRpath) {
  const std::string system_folder = "$(pkg-config --variable=libdir lttng-ust)";
  prebuild(
      "gcc $C -shared -fPIC -DTRACEPOINT_CREATE_PROBES -DTRACEPOINT_DEFINE step.c $L -o $S/both.so && "
      "gcc $C puppet.c $S/both.so -Wl,--disable-new-dtags,-rpath," +
      system_folder + " -o $S/puppet");
  const ProcessOptions private_home{
      .env = {"HOME=" + scratch(), "LTTNG_HOME=" + scratch(), "LTTNG_UST_REGISTER_TIMEOUT=0"}};
  const std::string advice = "puppet is linked with LTTng; to record its tracepoints, add --lttng";
  EXPECT_TRUE(contains(record_ok({}, {scratch("puppet")}, private_home).err, advice));
  EXPECT_TRUE(contains(record_ok({"--malloc"}, {"env", scratch("puppet")}, private_home).err, advice));
  EXPECT_TRUE(
      contains(record_ok({"--lttng"}, {"env", scratch("puppet")}, private_home).err, "and not the stand-in"));
  EXPECT_TRUE(contains(record_ok({"--lttng"}, {"true"}).err,
                       "--lttng found no program that is linked with LTTng-UST"));
  write_file(scratch("input"), "7\n");
  EXPECT_EQ(record_ok({"--lttng"}, {scratch("puppet")}, {.stdin_file = scratch("input")})
                .trace()
                .values("puppet:step", "n"),
            Numbers{7});

  Process running({scratch("puppet")}, private_home);
  running.write_line("1");
  running.read_line();
  const Result refused = shmtrace({"record", "-o", scratch("pid"), "--lttng", "--pid", running.pid_text()});
  EXPECT_EQ(refused.status, 1);
  EXPECT_TRUE(contains(refused.err, "has LTTng's own libraries; start it with LD_LIBRARY_PATH=/"));
  EXPECT_TRUE(contains(
      shmtrace({"record", "-o", scratch("pid"), "--duration", "1ms", "--pid", running.pid_text()}).err,
      "has LTTng's own libraries"));
}

TEST_F(PrebuiltTest, DebiansLibcameraListsItsTracepointsAndFiresOne) {
  const std::string library = debian_library("libcamera.so.0.0.3");
  if (library.empty()) GTEST_SKIP() << "needs Debian 12's libcamera0.0.3";
  prebuild("gcc camera.c " + library + " -o $S/camera");
  Process record = start_shmtrace({"record", "--lttng", "-o", scratch("trace"), "--", scratch("camera")});
  record.expect_line("ready");
  const std::string listed = shmtrace_ok({"list"}).out;
  for (const char* name :
       {"libcamera:ipa_call_begin", "libcamera:request_queue", "libcamera:request_complete_buffer"})
    EXPECT_TRUE(contains(listed, name));
  EXPECT_EQ(record.finish().status, 0);
  EXPECT_EQ(read_trace(scratch("trace")).only("libcamera:request_construct").integer("cookie"), 4242);
}

TEST_F(PrebuiltTest, ExitDoesNotWaitForAThreadThatNeverLeavesATracepoint) {
  write_file(scratch("parked.c"), R"(
#include <pthread.h>
#include <unistd.h>
static int park(void);
#define STEP_VALUE(n) (n + park())
#include "step.h"
static int is_parked;
static int park(void) {
  for (__atomic_store_n(&is_parked, 1, __ATOMIC_SEQ_CST);;) pause();
  return 0;
}
static void* fire(void* unused) {
  tracepoint(puppet, step, 1, 0);
  return unused;
}
int main(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, fire, NULL);
  while (!__atomic_load_n(&is_parked, __ATOMIC_SEQ_CST)) usleep(100);
  return 7;
})");
  prebuild("gcc $C -DTRACEPOINT_CREATE_PROBES -DTRACEPOINT_DEFINE $S/parked.c -pthread $L -o $S/parked");
  EXPECT_EQ(shmtrace({"record", "--lttng", "-o", scratch("trace"), "--", scratch("parked")}).status, 7);
}

TEST_F(PrebuiltTest, NoSymbolOfLttngsLibrariesIsMissing) {
  const auto symbols = [](const std::string& library) {
    return split_lines(run_ok({"nm", "-Dj", "--defined-only", library}).out);
  };
  const Args ours = symbols(installed("lib/shmtrace-lttng/liblttng-ust-tracepoint.so.1"));
  for (const std::string name : {"", "-common", "-tracepoint"}) {
    for (const std::string& symbol : symbols(debian_library("liblttng-ust" + name + ".so.1")))
      EXPECT_TRUE(!symbol.starts_with("lttng_ust_") || std::ranges::count(ours, symbol) != 0) << symbol;
  }
}

// ROS 2 preloads them by their paths.
TEST_F(PrebuiltTest, DebiansOwnPreloadsWorkBesideTheStandIn) {
  prebuild(
      "gcc $C -shared -fPIC -DTRACEPOINT_CREATE_PROBES step.c $L -o $S/probes.so && "
      "gcc $C -DTRACEPOINT_DEFINE -DTRACEPOINT_PROBE_DYNAMIC_LINKAGE puppet.c -o $S/puppet");
  write_file(scratch("input"), "load " + scratch("probes.so") + "\n1\n");
  std::string preloads = "LD_PRELOAD=";
  for (const std::string name : {"dl", "fd", "fork", "libc-wrapper", "pthread-wrapper"})
    preloads += debian_library("liblttng-ust-" + name + ".so.1") + " ";
  const Trace trace =
      record_ok({"--lttng"}, {"env", preloads, scratch("puppet")}, {.stdin_file = scratch("input")}).trace();
  EXPECT_EQ(trace.values("puppet:step", "n"), Numbers{1});
  EXPECT_EQ(trace.strings("lttng_ust_dl:dlopen", "path").back(), scratch("probes.so"));
  EXPECT_GT(trace.count("lttng_ust_libc:malloc"), 0U);
}

TEST_F(PrebuiltTest, DebiansFunctionTracerWorksAsAPreload) {
  write_file(scratch("calls.c"), "int main(void) { return 0; }\n");
  prebuild("gcc -finstrument-functions $S/calls.c -o $S/calls");
  const std::string preloads =
      "LD_PRELOAD=liblttng-ust-fork.so.1:" + debian_library("liblttng-ust-cyg-profile.so.1");
  EXPECT_EQ(
      record_ok({"--lttng", "-e", "lttng_ust_cyg*"}, {"env", preloads, scratch("calls")}).trace().names(),
      (Args{"lttng_ust_cyg_profile:func_entry", "lttng_ust_cyg_profile:func_exit"}));
}

}  // namespace
}  // namespace shmtrace::test
