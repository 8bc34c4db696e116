// What a trace says beside its events: modules, state records and thread names, however late it starts.

#include <sys/stat.h>

#include <csignal>
#include <map>
#include <set>

#include "test/process/checks.h"

namespace shmtrace::test {
namespace {

/// Drives puppet.c.
class Puppet : public Process {
 public:
  explicit Puppet(const std::string& name = "puppet", const ProcessOptions& options = {})
      : Process({program(name)}, options) {
    expect_line("ready");
  }

  void tell(const std::string& verb, int number = 0, const std::string& text = "") {
    write_line(verb + " " + std::to_string(number) + " " + text);
    expect_line("ok");
  }
};

class StateTest : public TracingTest {
 protected:
  /// Starts a session that takes every marker.
  void begin(const std::string& session = "s", const Args& options = {}) {
    shmtrace_ok(concat({"create", session, "-o", scratch(session)}, options));
    shmtrace_ok({"enable", "*", "-s", session});
    shmtrace_ok({"start", session});
  }
  Trace end(const std::string& session = "s") {
    shmtrace_ok({"destroy", session});
    return read_trace(scratch(session));
  }

  /// The state records and clearings as `print` gives them: "KEY PEER", with " restated" where it says so.
  Args printed_states(const std::string& directory, int32_t pid) {
    Args states;
    for (const Value& row : rows_with(shmtrace_json({"print", scratch(directory)}), "name", "conn:open")) {
      if (row["pid"].integer() != pid) continue;
      const Value& fields = row["fields"];
      states.push_back(fields["key"].text() + " " +
                       (fields.has("peer") ? fields["peer"].string() : "cleared") +
                       (row.has("restated") ? " restated" : ""));
    }
    return states;
  }

  uint64_t segment_bytes(const Puppet& puppet) const {
    for (const std::string& name : list_directory(shm_dir())) {
      struct stat status {};
      if (contains(name, puppet.pid_text() + "-") && stat((shm_dir() + "/" + name).c_str(), &status) == 0) {
        return uint64_t(status.st_blocks) * 512;
      }
    }
    throw std::runtime_error("the program has no segment");
  }
};

/// Whether that many images each have exactly a start, some modules and an end.
::testing::AssertionResult has_one_dump_each(const Trace& trace, size_t images) {
  std::map<uint32_t, std::string> shapes;
  for (const TraceEvent& event : trace.events) {
    std::string& shape = shapes[event.image];
    if (event.name == "shmtrace:statedump_start") shape += "(";
    if (event.name == "shmtrace:module" && !shape.ends_with("m")) shape += "m";
    if (event.name == "shmtrace:statedump_end") shape += ")";
  }
  for (const auto& [image, shape] : shapes) {
    if (shape != "(m)") return ::testing::AssertionFailure() << "image " << image << " has '" << shape << "'";
  }
  if (shapes.size() == images) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "there are " << shapes.size() << " images";
}

std::string base_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

uint64_t hex(const std::string& text) { return std::stoull(text, nullptr, 16); }

/// Markers' events, and the loads and unloads of plugins.
Args story_of(const Trace& trace) {
  Args story;
  for (const TraceEvent& event : trace.events) {
    if (!event.name.starts_with("shmtrace:")) story.push_back(event.name);
    if (!event.name.starts_with("shmtrace:module")) continue;
    const std::string file = base_name(event.string("path"));
    if (file.ends_with("plugin.so")) story.push_back(event.name.substr(9) + " " + file);
  }
  return story;
}

void expect_as_in_file(const TraceEvent& module) {
  const std::string path = module.string("path");
  SCOPED_TRACE(path);
  uint64_t size = 0;
  std::string build_id;
  for (const std::string& line : split_lines(run_ok({"readelf", "-lnW", path}).out)) {
    const Args words = split_words(line);
    if (!words.empty() && words[0] == "LOAD") size = std::max(size, hex(words[2]) + hex(words[5]));
    if (contains(line, "Build ID:")) build_id = words.back();
  }
  EXPECT_EQ(module.field("size").unsigned_integer(), size);
  EXPECT_EQ(module.string("build_id"), build_id);
  EXPECT_EQ(module.field("file_size").text() + " " + module.field("mtime").text(),
            run_ok({"stat", "-L", "--printf=%s %Y", path}).out);
}

TEST_F(StateTest, DumpAgreesWithReadelfStatAndTheKernelsMaps) {
  Puppet puppet;
  puppet.tell("load", 0, program("plain_plugin.so"));
  begin();
  std::map<std::string, uint64_t> lowest;
  std::map<std::string, uint64_t> mapped;
  for (const std::string& line : split_lines(read_file("/proc/" + puppet.pid_text() + "/maps"))) {
    const Args words = split_words(line);
    if (words.size() != 6) continue;
    lowest.emplace(words[5], hex(words[0]));
    if (words[1][2] == 'x' && words[5] != "[vsyscall]") mapped[words[5]] = lowest[words[5]];
  }

  std::map<std::string, uint64_t> dumped;
  for (const TraceEvent& module : end().named("shmtrace:module")) {
    const std::string path = module.string("path");
    const bool is_file = path.starts_with("/");
    if (is_file) expect_as_in_file(module);
    const std::string name = is_file ? split_lines(run_ok({"realpath", path}).out).at(0) : "[vdso]";
    EXPECT_TRUE(dumped.emplace(name, module.field("base").unsigned_integer()).second) << name;
  }
  EXPECT_EQ(dumped, mapped);
}

TEST_F(StateTest, IdleProcessGetsOneDumpHoweverOftenTheSessionIsFlushedOrRestarted) {
  const Puppet puppet;
  begin();
  for (const char* command : {"flush", "stop", "start", "flush"}) shmtrace_ok({command, "s"});
  shmtrace_ok({"enable", "conn:*", "-s", "s"});
  EXPECT_TRUE(has_one_dump_each(end(), 1));
}

TEST_F(StateTest, ShortLivedProcessesGetOneDumpEachEvenWithNoEvents) {
  const char* script = R"(for i in $(seq 25); do "$0" nothing; "$0" leaf; done)";
  EXPECT_TRUE(has_one_dump_each(record_ok({}, {"sh", "-c", script, program("tree")}).trace(), 50));
}

TEST_F(StateTest, ProcessesThatDiedBeforeTheCollectorCameGetOneDumpEach) {
  shmtrace_ok({"enable", "*"});
  run_program("tree", {"end", "kill"});
  run_program("tree", {"exec", "execv"});
  Process collector = start_collector(scratch("trace"));
  ASSERT_EQ(collector.stop(SIGINT).status, 0);
  const Trace trace = read_trace(scratch("trace"));
  EXPECT_TRUE(has_one_dump_each(trace, 3));
  EXPECT_EQ(trace.count("shmtrace:process_end"), 2U);
}

TEST_F(StateTest, OverlappingSessionsEachGetOneDumpAsOfTheirOwnStart) {
  Puppet puppet;
  begin("first");
  puppet.tell("load", 0, program("plain_plugin.so"));
  begin("second");
  run_program("tree", {"leaf"});
  const Trace first = end("first");
  puppet.tell("unload");
  const Trace second = end("second");
  EXPECT_TRUE(has_one_dump_each(first, 2));
  EXPECT_TRUE(has_one_dump_each(second, 2));
  EXPECT_EQ(story_of(first), (Args{"module_load plain_plugin.so", "tree:step"}));
  EXPECT_EQ(story_of(second), (Args{"module plain_plugin.so", "tree:step", "module_unload plain_plugin.so"}));
}

TEST_F(StateTest, LoadsAndUnloadsComeInOrderAmongTheEventsWithOrWithoutMarkers) {
  for (const std::string host : {"puppet", "puppet_static"}) {
    SCOPED_TRACE(host);
    // With the static runtime, a plugin that has markers would bring a second one.
    const bool marked = host == "puppet";
    begin(host);
    Puppet puppet(host);
    puppet.tell("emit");
    puppet.tell("load", 0, program("plain_plugin.so"));
    puppet.tell("emit");
    puppet.tell("unload");
    puppet.tell("emit");
    Args expected = {"puppet:event", "module_load plain_plugin.so", "puppet:event",
                     "module_unload plain_plugin.so", "puppet:event"};
    for (int i = 0; i < 2 && marked; ++i) {
      puppet.tell("reload", 1, program("plugin.so"));
      expected = concat(expected, {"module_load plugin.so", "plugin:call", "module_unload plugin.so"});
    }
    const Trace trace = end(host);
    ASSERT_EQ(story_of(trace), expected);
    const TraceEvent load = trace.named("shmtrace:module_load").front();
    expect_as_in_file(load);
    EXPECT_EQ(trace.named("shmtrace:module_unload").front().scopes, load.scopes);
  }
}

TEST_F(StateTest, ForkChildsDumpHasWhatItsParentHadLoadedAtTheFork) {
  Puppet puppet;
  puppet.tell("reload", 3, program("plugin.so"));
  puppet.tell("load", 0, program("plain_plugin.so"));
  begin();
  puppet.tell("fork");
  puppet.tell("unload");
  Trace trace = end();
  EXPECT_TRUE(has_one_dump_each(trace, 2));
  std::erase_if(trace.events, [&](const TraceEvent& event) { return event.pid == puppet.pid(); });
  EXPECT_EQ(story_of(trace), (Args{"module plain_plugin.so", "module_unload plain_plugin.so"}));
}

TEST_F(StateTest, LibrariesAreStillFoundByTheCallersRunpathAndOrigin) {
  if (kSanitized) GTEST_SKIP() << "AddressSanitizer wraps dlopen, which itself changes the search";
  run_ok({"mkdir", scratch("private")});
  for (const char* copy : {"caller.so", "private/by_runpath.so", "by_origin.so"}) {
    run_ok({"cp", program("plain_plugin.so"), scratch(copy)});
  }
  begin();
  Puppet puppet;
  puppet.tell("load", 0, scratch("caller.so"));
  puppet.tell("load_through_plugin", 0, "by_runpath.so");
  puppet.tell("load_through_plugin", 0, "$ORIGIN/by_origin.so");
  Args paths = end().strings("shmtrace:module_load", "path");
  std::erase_if(paths, [&](const std::string& path) { return !path.starts_with(scratch()); });
  EXPECT_EQ(paths, (Args{scratch("caller.so"), scratch("private/by_runpath.so"), scratch("by_origin.so")}));
}

TEST_F(StateTest, NoStatedumpLeavesOutTheModulesAndNothingElse) {
  begin();
  Puppet puppet("puppet", {.env = {"SHMTRACE_NO_STATEDUMP=1"}});
  puppet.tell("fork");
  puppet.tell("reload", 1, program("plugin.so"));
  const Trace trace = end();
  EXPECT_EQ(trace.count("shmtrace:statedump*") + trace.count("shmtrace:module*"), 0U);
  EXPECT_EQ(trace.count("shmtrace:process_start"), 2U);
  EXPECT_EQ(trace.count("plugin:call"), 1U);
}

TEST_F(StateTest, MarkerOfAnUnloadedPluginCanBeToggledAndKeepsItsName) {
  shmtrace_ok({"enable", "plugin:*"});
  Puppet puppet;
  puppet.tell("reload", 1, program("plugin.so"));
  shmtrace_ok({"disable", "plugin:call"});
  puppet.tell("reload", 5, program("plugin.so"));
  shmtrace_ok({"enable", "plugin:call"});
  puppet.tell("reload", 2, program("plugin.so"));
  EXPECT_EQ(rows_with(shmtrace_json({"list"}), "name", "plugin:call").size(), 1U);
  shmtrace_ok({"snapshot", "-o", scratch("trace")});
  EXPECT_EQ(read_trace(scratch("trace")).values("plugin:call", "n"), (Numbers{0, 0, 1}));
  EXPECT_EQ(puppet.finish().status, 0);
}

TEST_F(StateTest, PluginIsTracedInAHostThatKnowsNothingOfShmtrace) {
  const Trace trace = record_trace({}, "plain_host", {program("plugin.so")});
  EXPECT_EQ(trace.values("plugin:call", "n"), iota(2));
  EXPECT_TRUE(has_one_dump_each(trace, 1));
}

TEST_F(StateTest, ReloadingAPluginTenThousandTimesStopsGrowingTheSegment) {
  if (kSanitized) GTEST_SKIP() << "AddressSanitizer makes each load slow";
  Puppet puppet;
  puppet.tell("reload", 10'000, program("plugin.so"));
  const uint64_t bytes = segment_bytes(puppet);
  EXPECT_LT(bytes, 1U << 20);
  puppet.tell("reload", 2000, program("plugin.so"));
  EXPECT_EQ(segment_bytes(puppet), bytes);
  begin();
  puppet.tell("reload", 1, program("plugin.so"));
  EXPECT_EQ(story_of(end()), (Args{"module_load plugin.so", "plugin:call", "module_unload plugin.so"}));
}

TEST_F(StateTest, LateTraceHasTheLatestOfEachStateRecordThatWasNotCleared) {
  Puppet puppet;
  puppet.tell("set", 1, "kept");
  puppet.tell("set", 2, "replaced");
  puppet.tell("set", 3, "gone");
  puppet.tell("set", 2, "latest");
  puppet.tell("clear", 3);
  puppet.tell("clear", 99);
  begin();
  shmtrace_ok({"flush", "s"});
  puppet.tell("set", 4, "live");
  puppet.tell("clear", 1);
  EXPECT_EQ(end().count("conn:open"), 4U);
  EXPECT_EQ(printed_states("s", puppet.pid()),
            (Args{"1 kept restated", "2 latest restated", "4 live", "1 cleared"}));
}

TEST_F(StateTest, RecordReplacedBeforeTheCollectorComesAppearsOnceWithItsNewValue) {
  Puppet puppet;
  puppet.tell("set", 1, "old");
  puppet.tell("set", 2, "old");
  shmtrace_ok({"enable", "*"});
  puppet.tell("set", 1, "new");
  Process collector = start_collector(scratch("trace"));
  ASSERT_EQ(collector.stop(SIGINT).status, 0);
  EXPECT_EQ(printed_states("trace", puppet.pid()), (Args{"2 old restated", "1 new"}));
}

TEST_F(StateTest, StateRecordsComeWhenTheirMarkerIsEnabledAndNotBefore) {
  Puppet puppet;
  puppet.tell("set", 1, "early");
  shmtrace_ok({"create", "s", "-o", scratch("s")});
  shmtrace_ok({"enable", "puppet:*", "-s", "s"});
  shmtrace_ok({"start", "s"});
  shmtrace_ok({"flush", "s"});
  EXPECT_EQ(printed_states("s", puppet.pid()), Args{});
  shmtrace_ok({"enable", "conn:*", "-s", "s"});
  shmtrace_ok({"flush", "s"});
  EXPECT_EQ(printed_states("s", puppet.pid()), Args{"1 early restated"});
}

TEST_F(StateTest, RecordThatCameAsAnEventIsNotRestatedWhenTheRulesChange) {
  begin();
  Puppet puppet;
  shmtrace_ok({"flush", "s"});
  puppet.tell("set", 1, "live");
  for (const char* command : {"flush", "stop", "start", "flush"}) shmtrace_ok({command, "s"});
  end();
  EXPECT_EQ(printed_states("s", puppet.pid()), Args{"1 live"});
}

TEST_F(StateTest, RecordBehindABacklogIsNotRestatedAheadOfItsEvent) {
  shmtrace_ok({"enable", "*"});
  Puppet puppet;
  puppet.tell("flood", 250'000);
  puppet.tell("set", 1, "live");
  Process collector = start_collector(scratch("trace"));
  ASSERT_EQ(collector.stop(SIGINT).status, 0);
  const char* count = R"("$0" print "$1" | grep -c conn:open)";
  EXPECT_EQ(run_ok({"sh", "-c", count, installed("bin/shmtrace"), scratch("trace")}).out, "1\n");
}

TEST_F(StateTest, RecordWhoseEventWasOverwrittenIsRestated) {
  shmtrace_ok({"create", "s", "--subbuf-size", "4K", "--num-subbuf", "2"});
  shmtrace_ok({"enable", "*", "-s", "s"});
  shmtrace_ok({"start", "s"});
  Puppet puppet;
  puppet.tell("set", 1, "overwritten");
  puppet.tell("flood", 5000);
  puppet.tell("set", 2, "live");
  shmtrace_ok({"snapshot", "-s", "s", "-o", scratch("snapshot")});
  Process collector = start_collector(scratch("trace"), {"-s", "s"});
  ASSERT_EQ(collector.stop(SIGINT).status, 0);
  for (const char* directory : {"snapshot", "trace"}) {
    EXPECT_EQ(printed_states(directory, puppet.pid()), (Args{"1 overwritten restated", "2 live"}))
        << directory;
  }
}

TEST_F(StateTest, SessionsSecondTraceRestatesWhatTheFirstGotAsAnEvent) {
  shmtrace_ok({"enable", "*"});
  Puppet puppet;
  puppet.tell("set", 1, "live");
  for (const char* directory : {"first", "second"}) {
    Process collector = start_collector(scratch(directory));
    puppet.tell("emit");
    ASSERT_EQ(collector.stop(SIGINT).status, 0);
  }
  EXPECT_EQ(printed_states("first", puppet.pid()), Args{"1 live"});
  EXPECT_EQ(printed_states("second", puppet.pid()), Args{"1 live restated"});
}

TEST_F(StateTest, ForkChildInheritsTheRecordsAsTheyWereAtTheFork) {
  Puppet puppet;
  puppet.tell("set", 0, "gone");
  puppet.tell("set", 1, "inherited");
  puppet.tell("set", 2, "inherited");
  puppet.tell("clear", 0);
  puppet.tell("fork");
  puppet.tell("set", 2, "the child's");
  begin();
  const TraceEvents starts = end().named("shmtrace:process_start");
  ASSERT_EQ(starts.size(), 2U);
  const int32_t child = starts[starts[0].pid == puppet.pid() ? 1 : 0].pid;
  EXPECT_EQ(printed_states("s", child), (Args{"1 inherited restated", "2 the child's restated"}));
  EXPECT_EQ(printed_states("s", puppet.pid()).back(), "2 inherited restated");
}

TEST_F(StateTest, FullStateTableCountsWhatItRefusesAndTakesMoreAfterAClear) {
  Puppet puppet;
  puppet.tell("fill", 4100, "peer");
  puppet.tell("clear", 4095);
  puppet.tell("set", 5000, std::string(1000, 'x'));
  begin();
  EXPECT_EQ(shmtrace_json({"status"}).at(0)["states_dropped"].integer(), 4);
  const Trace trace = end();
  Numbers keys = iota(4095);
  keys.push_back(5000);
  EXPECT_EQ(sorted(trace.values("conn:open", "key")), keys);
  EXPECT_EQ(trace.only("shmtrace:state_overflow").integer("count"), 4);
  EXPECT_TRUE(contains(shmtrace_ok({"print", scratch("s")}).out, "(cut from 1000 bytes)"));
}

TEST_F(StateTest, LateTraceNamesThreadsThatNeverEmitAndFollowsARenamingWhileIdle) {
  Puppet puppet;
  puppet.tell("thread", 0, "silent");
  puppet.tell("name", 0, "before");
  begin();
  shmtrace_ok({"flush", "s"});
  puppet.tell("name", 0, "after");
  const Trace trace = end();
  const Args names = trace.strings("shmtrace:thread_name", "name");
  EXPECT_EQ(std::multiset(names.begin(), names.end()),
            (std::multiset<std::string>{"silent", "before", "after"}));
  EXPECT_EQ(thread_name(trace, puppet.pid()), "after");
}

}  // namespace
}  // namespace shmtrace::test
