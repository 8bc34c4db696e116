// --probe and --usdt: spans and events with typed fields, in programs that have no markers.

#include "test/patch/patch_fixture.h"

namespace shmtrace::test {
namespace {

class ProbeTest : public PatchBuildTest {
 protected:
  Recording record_probed(const Args& probes, const std::string& scenario, Args options = {}) {
    for (const std::string& probe : probes) options.insert(options.end(), {"--probe", probe});
    return record_ok(options, {build("probed.cc", GetParam().command), scenario});
  }
  Recording record_usdt(const Args& options) {
    return record_ok(options, {build("usdt.c", GetParam().command)});
  }
};

INSTANTIATE_TEST_SUITE_P(, ProbeTest, ::testing::Values(kPlainGcc, kPlainClang),
                         ::testing::PrintToStringParamName());

TEST_P(ProbeTest, ArgumentsAndResultsOfEveryTypeComeFromRegistersAndTheStack) {
  const Recording recording = record_probed(
      {"numbers(a: i8, b: u8, c: i32, x: f64, _, e: i64, f: ptr, y: f64, g: i16, h: u64) -> i16",
       "half(x: f64) -> f64", "shop::Cart::add(_, items: u32)"},
      "numbers");
  EXPECT_EQ(
      events_in(recording.directory),
      (Args{
          R"(begin probe:numbers {"a":-1,"b":200,"c":-3,"x":1.5,"e":-5000000000,"f":4660,"y":2.5,"g":-7,"h":18446744073709551615})",
          R"(end probe:numbers {"ret":-7})", R"(begin probe:half {"x":5})", R"(end probe:half {"ret":2.5})",
          R"(begin probe:shop::Cart::add {"items":3})", "end probe:shop::Cart::add {}"}));
  EXPECT_EQ(recording.trace().count("probe:numbers"), 2U);
  EXPECT_TRUE(contains(recording.err, "patched 3 probes"));
}

TEST_P(ProbeTest, ABadStringIsRecordedAsSuch) {
  Args expected;
  for (const std::string& text :
       Args{R"("plain")", R"("")", R"("")", R"x("(bad pointer)")x", R"x("(bad pointer)")x", R"("edge")",
            '"' + std::string(5000, 'x') + '"'}) {
    expected.insert(expected.end(),
                    {R"(begin probe:echo {"text":)" + text + "}", R"(end probe:echo {"ret":)" + text + "}"});
  }
  EXPECT_EQ(events_in(record_probed({"echo(text: str) -> str"}, "strings").directory), expected);
}

TEST_P(ProbeTest, ASpanEndsWhenAnExceptionOrAJumpLeavesIt) {
  const std::string unwound = R"(end probe:fail {"unwound":true})";
  EXPECT_EQ(events_in(record_probed({"fail(how: i32) -> i32", "half"}, "failures").directory),
            (Args{R"(begin probe:fail {"how":1})", unwound, "begin probe:half {}", "end probe:half {}",
                  R"(begin probe:fail {"how":2})", unwound, R"(begin probe:fail {"how":3})",
                  R"(end probe:fail {"ret":3})"}));
}

TEST_P(ProbeTest, AJumpEndsSpansAtAnyDepthAndReportsCallThoseEndsGuessed) {
  const std::string directory = record_probed({"dive", "fail", "half"}, "dive").directory;
  std::string dives = "probe:fail";
  for (int depth = 0; depth < 100; ++depth) dives = "probe:dive(" + dives + ")";
  EXPECT_EQ(tree(directory), dives + " probe:fail probe:half");
  EXPECT_EQ(reported(directory, "guessed"), (Counts{{"probe:dive", 100}, {"probe:fail", 2}}));
  EXPECT_TRUE(contains(shmtrace_ok({"report", "--slowest", "1", directory}).out, "(end guessed)"));
}

TEST_P(ProbeTest, ArgumentsThatTheCompilerMayHaveDroppedAreNotTrusted) {
  const std::string err = record_probed({"square(a: i32, b: i32)", "half(x: f64)"}, "square").err;
  EXPECT_TRUE(contains(
      err, GetParam().is_clang() ? "the values of probe:square may be wrong" : "the compiler has changed"));
  EXPECT_FALSE(contains(err, "half"));
}

TEST_P(ProbeTest, ProbesAndPatchesShareAChainOfTailCalls) {
  const Recording recording = record_probed({"forward -> i32", "serve -> i32"}, "forward",
                                            {"--patch", "forward", "--patch", "serve"});
  EXPECT_EQ(tree(recording.directory), "probe:forward(forward(probe:serve(serve)))");
  EXPECT_EQ(events_in(recording.directory).back(), R"(end probe:forward {"ret":200})");
}

TEST_P(ProbeTest, ReportsAndFiltersWorkAsOnMarkers) {
  const Args probe = {"serve(route: str, us: i32) -> i32"};
  const std::string all = record_probed(probe, "requests").directory;
  const std::string by_route = shmtrace_ok({"report", "--by", "route", all}).out;
  for (const char* route : {"/a", "/b", "/slow"}) EXPECT_TRUE(contains(by_route, route));
  EXPECT_TRUE(contains(shmtrace_ok({"report", "--slowest", "1", all}).out, "/slow"));
  EXPECT_EQ(events_in(record_probed(probe, "requests", {"--filter", "us > 0"}).directory),
            (Args{R"(begin probe:serve {"route":"/slow","us":200000})", R"(end probe:serve {"ret":503})"}));
}

TEST_P(ProbeTest, TriggerAndInspectSeeAProgramThatHasNoMarkers) {
  Process server =
      start_shmtrace({"record", "-o", scratch("all"), "--patch", "main", "--probe", "serve(route: str)", "--",
                      build("probed.cc", GetParam().command), "server"},
                     {.env = {"SHMTRACE_ENABLE=probe:*"}});
  server.expect_line("up");
  const std::string pid = std::to_string(shmtrace_json({"list"}).at(0)["pid"].integer());
  EXPECT_TRUE(contains(shmtrace_ok({"inspect", pid}).out, " main"));
  Process trigger = start_shmtrace(
      {"trigger", "-o", scratch("slow"), "--on", "probe:serve", "--slower-than", "10ms", "--count", "1"});
  trigger.wait_for_stderr("watching");
  server.write("x");
  EXPECT_EQ(trigger.wait().status, 0);
  EXPECT_EQ(events_in(scratch("slow/snapshot-000001")).at(0), R"(begin probe:serve {"route":"/slow"})");
}

TEST_P(ProbeTest, LibcsFunctionsTakeProbesAndAMissIsExplained) {
  const Recording recording =
      record_probed({"write(fd: i32, _, size: u64) -> i64", "hafl", "dlopen", "memcpy"}, "write");
  EXPECT_EQ(events_in(recording.directory),
            (Args{R"(begin probe:write {"fd":1,"size":6})", R"(end probe:write {"ret":6})"}));
  EXPECT_TRUE(contains(recording.err, "matches 'hafl'; did you mean 'half'?"));
  EXPECT_TRUE(contains(recording.err, "did not patch dlopen at libc.so.6+"));
  EXPECT_TRUE(contains(recording.err, "did not patch memcpy in libc.so.6: its code is chosen at load time"));
}

TEST_P(ProbeTest, UsdtProbesHaveTypedArgumentsAndPairsBecomeSpans) {
  const Recording recording =
      record_usdt({"--usdt", "shop:*", "--usdt", "shop:order__start(what: str, count)"});
  EXPECT_EQ(recording.out, "1 1\n");
  EXPECT_EQ(
      events_in(recording.directory),
      (Args{R"(begin shop:order {"what":"tea","count":3})",
            R"(event shop:kinds {"arg1":-3,"arg2":3,"arg3":-5,"arg4":42,"arg5":3298534883328,"arg6":1.5})",
            "end shop:order {}", R"(event shop:member {"arg1":99})", R"(event shop:member {"arg1":0})",
            R"(event shop:leaf {"arg1":77})"}));
  EXPECT_TRUE(contains(recording.err, "a USDT argument's memory could not be read"));
}

TEST_P(ProbeTest, OnlyTheChosenUsdtProbesAreSwitchedOn) {
  const Recording recording = record_usdt(
      {"--usdt", "shop:order__start(_, count: u8)", "--usdt", "shop:leaves", "--usdt", "leaf(a, b)"});
  EXPECT_EQ(recording.out, "1 0\n");
  EXPECT_EQ(events_in(recording.directory), Args{R"(event shop:order__start {"count":3})"});
  EXPECT_TRUE(contains(recording.err, "no USDT probe matches 'shop:leaves'"));
  EXPECT_TRUE(contains(recording.err, "it lacks an argument that was named"));
  EXPECT_TRUE(contains(shmtrace_ok({"list", "--usdt", build("usdt.c", GetParam().command)}).out,
                       "shop:order__start(arg1: u64, arg2: i32)"));
}

TEST_P(ProbeTest, AnyGlobThatChoosesAPairSwitchesItsSpanOn) {
  for (const char* glob : {"shop:order_*", "shop:o*__????*"})
    EXPECT_EQ(tree(record_usdt({"-e", "nothing:*", "--usdt", glob}).directory), "shop:order") << glob;
}

TEST_P(ProbeTest, AUsdtSiteAtTheStartOfAPatchedFunctionSharesItsJump) {
  EXPECT_EQ(tree(record_usdt({"--usdt", "shop:member", "--patch", "price"}).directory),
            "price(shop:member) price(shop:member)");
}

}  // namespace
}  // namespace shmtrace::test
