#include <map>

#include "base/printable.h"
#include "base/suggest.h"
#include "base/table.h"
#include "base/units.h"
#include "test/support/support.h"

namespace shmtrace::test {
namespace {

using namespace base;

Result tool(const Args& args, const ProcessOptions& options = {}) {
  return run(concat({program("sample_tool")}, args), options);
}

std::string output_of(const Args& args) { return run_ok(concat({program("sample_tool")}, args)).out; }

void expect_usage_error(const Args& args, std::string_view message) {
  const Result result = tool(args);
  EXPECT_EQ(result.status, 2) << result;
  EXPECT_EQ(result.out, "");
  EXPECT_TRUE(contains(result.err, "tool: " + std::string(message)));
}

TEST(CommandLineTest, OptionsReachTheirTargetsAndTheRestKeepTheirDefaults) {
  EXPECT_EQ(output_of({"show"}), "<plain><unset><wait><0><0><4>");
  EXPECT_EQ(output_of({"show", "--json", "-o", "a b", "--on-full=discard", "--size", "2 MB", "--every",
                       "1.5s", "--count", "1000"}),
            "<json><a b><discard><2097152><1500000000><1000 given>");
}

TEST(CommandLineTest, AValueMayLookLikeAnythingElse) {
  for (const std::string value : {"-1 < x", "--json", "record", "[a,b]", "++", "", "a,b"}) {
    EXPECT_EQ(output_of({"show", "-o", value}), "<plain><" + value + "><wait><0><0><4>");
    EXPECT_EQ(output_of({"record", "-e", value, "ls"}), "<" + value + "><|><ls>");
  }
}

TEST(CommandLineTest, ARepeatedOptionTakesOneValueEachTime) {
  EXPECT_EQ(output_of({"record", "-e", "a", "--event", "b", "ls", "c"}), "<a><b><|><ls><c>");
}

TEST(CommandLineTest, TheTrailingCommandIsUntouchedWithOrWithoutTwoDashes) {
  const Args command = {"show", "-e", "[ -f a,b ]", "--help", "--", "", "++", "--version", "[]", "record"};
  const std::string expected = "<x><|><show><-e><[ -f a,b ]><--help><--><><++><--version><[]><record>";
  EXPECT_EQ(output_of(concat({"record", "-e", "x", "--"}, command)), expected);
  EXPECT_EQ(output_of(concat({"record", "-e", "x"}, command)), expected);
}

TEST(CommandLineTest, OptionsMayComeBetweenPositionalArguments) {
  EXPECT_EQ(output_of({"enable", "a", "-s", "one", "show", "[b]", "enable"}), "<one><a><show><[b]><enable>");
}

TEST(CommandLineTest, AnUnknownWordIsNamedWithTheNearestKnownOne) {
  expect_usage_error({"recrod", "-e", "x"}, "unknown command 'recrod'; did you mean 'record'?\n");
  expect_usage_error({"frobnicate"}, "unknown command 'frobnicate'; see 'tool --help'\n");
  expect_usage_error({"show", "--ouptut=x"}, "unknown option '--ouptut'; did you mean '--output'?\n");
  expect_usage_error({"record", "-z"}, "unknown option '-z'; see 'tool record --help'\n");
  expect_usage_error({"record", "--evnt", "x", "--", "ls"},
                     "unknown option '--evnt'; did you mean '--event'?");
  expect_usage_error({"end", "a", "b"}, "unexpected argument 'b'");
  expect_usage_error({"show", "log"}, "unexpected argument 'log'");
  expect_usage_error({"show", "--", "x"}, "unexpected argument 'x'");
}

TEST(CommandLineTest, WhatIsMissingIsNamed) {
  expect_usage_error({}, "name a command");
  expect_usage_error({"record"}, "COMMAND is required; see 'tool record --help'\n");
  expect_usage_error({"record", "--"}, "COMMAND is required");
  expect_usage_error({"show", "-o"}, "--output: 1 required DIR missing");
}

TEST(CommandLineTest, ABadValueNamesItsOption) {
  expect_usage_error({"show", "--size", "1k"}, "--size: '1k' is too small; the least is 4 KiB\n");
  expect_usage_error({"show", "--count", "1001"}, "--count: '1001' is too large; the most is 1,000\n");
  expect_usage_error({"show", "--count", "-1"}, "--count: '-1' is negative");
  expect_usage_error({"show", "--every", "5"}, "--every: '5' needs a unit");
  expect_usage_error({"show", "--on-full", "drop"}, "--on-full: 'drop' is not one of discard, wait\n");
  expect_usage_error({"show", "-o", "a", "-o", "b"}, "--output: it may be given only once");
  expect_usage_error({"show", "--json=no"}, "--json: it takes no value");
}

TEST(CommandLineTest, HelpAndVersionGoToStandardOutput) {
  EXPECT_EQ(output_of({"--version"}), "tool 0.2.0\n");
  EXPECT_TRUE(contains(output_of({"--help"}), "Print the events and the command."));
  EXPECT_TRUE(contains(output_of({"record", "-h"}), "Usage: tool record [OPTIONS] COMMAND..."));
  const std::string help = output_of({"show", "--help"});
  EXPECT_TRUE(contains(help, "--on-full discard|wait"));
  EXPECT_TRUE(contains(help, "Examples:\n  tool show --size 2M\n"));
}

TEST(CommandLineTest, TheStatusTellsAFailureFromAUsageError) {
  EXPECT_EQ(tool({"end"}).status, 7);
  expect_usage_error({"end", "usage"}, "that makes no sense\n");
  const Result failure = tool({"end", "failure"});
  EXPECT_EQ(failure.status, 1);
  EXPECT_EQ(failure.err, "tool: the disk is full\n");
}

TEST(CommandLineTest, OutputThatCannotBeWrittenIsAFailure) {
  const Result result = tool({"show"}, {.stdout_file = "/dev/full"});
  EXPECT_EQ(result.status, 1);
  EXPECT_TRUE(contains(result.err, "cannot write the output: No space left on device"));
}

TEST(LogTest, MessagesAreNamedAndStayText) {
  EXPECT_EQ(tool({"log"}).err, "tool: {} 100%\ntool: warning: \\x1b[2J\ntool: two\nlines\n");
}

TEST(LogTest, AFileGetsTheMessagesAppendedWithTheTime) {
  const TempDir directory;
  write_file(directory.path("log"), "earlier\n");
  EXPECT_EQ(tool({"log", directory.path("log")}).err, "");
  const std::vector<std::string> lines = split_lines(read_file(directory.path("log")));
  ASSERT_EQ(lines.size(), 5U);
  EXPECT_EQ(lines[1].find("tool: {} 100%"), std::string_view("2000-01-01 00:00:00.000 ").size());
  EXPECT_TRUE(contains(tool({"log", directory.path("no/log")}).err, "cannot open the log file"));
}

using Quantities = std::map<std::string, uint64_t>;
using Texts = std::map<std::string, std::string>;

TEST(UnitsTest, SizesAreReadAsPeopleTypeThem) {
  for (const char* text : {"2M", "2MiB", "2mb", "2 MB", " 2m ", "2048k", "2097152", "2097152B", "2.0Mi"}) {
    EXPECT_EQ(parse_size(text), 2U << 20) << text;
  }
  const Quantities sizes = {
      {"0", 0}, {"1.5k", 1536}, {".5G", 1 << 29}, {"0.1k", 102}, {"18446744073709551615", ~0UL}};
  for (const auto& [text, bytes] : sizes) EXPECT_EQ(parse_size(text), bytes) << text;
}

TEST(UnitsTest, DurationsAreReadAsPeopleTypeThem) {
  const Quantities durations = {{"0", 0},
                                {"0s", 0},
                                {"7ns", 7},
                                {"500us", 500'000},
                                {"500µs", 500'000},
                                {"500μs", 500'000},
                                {"0.3 MS", 300'000},
                                {"1.5s", 1'500'000'000},
                                {"2m", 120'000'000'000},
                                {"2min", 120'000'000'000},
                                {"1h", 3'600'000'000'000},
                                {"1m 30s", 90'000'000'000},
                                {"0.999999999999999999999999s", 999'999'999}};
  for (const auto& [text, nanoseconds] : durations) EXPECT_EQ(parse_duration(text), nanoseconds) << text;
}

void expect_refusals(uint64_t (*parse)(std::string_view), const Texts& problems) {
  for (const auto& entry : problems) {
    EXPECT_TRUE(contains(error_of([&] { parse(entry.first); }), "'" + entry.first + "' " + entry.second));
    EXPECT_THROW(parse(entry.first), std::invalid_argument);
  }
}

TEST(UnitsTest, BadQuantitiesAreRefusedWithTheCause) {
  for (const char* junk : {"", " ", ".", "M", "2x", "1e3", "1,000", "1 2", "1.2.3", "0x10", "2ms!"}) {
    expect_refusals(parse_size, {{junk, "is not a size"}});
    expect_refusals(parse_duration, {{junk, "is not a duration"}});
    expect_refusals(parse_count, {{junk, "is not a whole number"}});
  }
  expect_refusals(parse_size, {{"-1k", "is negative"},
                               {"16777216T", "is too large"},
                               {"2M2", "is not a size"},
                               {"18446744073709551616", "is too large"},
                               {"1.5", "is not a whole number"}});
  expect_refusals(parse_duration, {{"-1s", "is negative"},
                                   {"5", "needs a unit"},
                                   {"0.5", "needs a unit"},
                                   {"1m30", "needs a unit"},
                                   {"0.1ns", "is less than"},
                                   {"200000d 200000d", "is too large"}});
  expect_refusals(parse_count, {{"1.0", "is not a whole number"}, {"2k", "is not a whole number"}});
}

TEST(UnitsTest, QuantitiesAreShownWithAboutThreeDigits) {
  const Quantities sizes = {{"0 B", 0},
                            {"1023 B", 1023},
                            {"1 KiB", 1024},
                            {"1.5 KiB", 1536},
                            {"100 MiB", 100 << 20},
                            {"1 MiB", (1 << 20) - 1},
                            {"16777216 TiB", ~0UL}};
  for (const auto& [text, bytes] : sizes) EXPECT_EQ(format_size(bytes), text);
  const Quantities durations = {{"0 ns", 0},       {"999 ns", 999},           {"12.3 us", 12'345},
                                {"1 ms", 999'700}, {"1.25 s", 1'250'000'000}, {"1.5 min", 90'000'000'000}};
  for (const auto& [text, nanoseconds] : durations) EXPECT_EQ(format_duration(nanoseconds), text);
  const Quantities counts = {{"0", 0}, {"999", 999}, {"1,000", 1000}, {"123,456,789", 123'456'789}};
  for (const auto& [text, count] : counts) EXPECT_EQ(format_count(count), text);
}

TEST(TableTest, ColumnsLineUpWhateverTheCellsHold) {
  Table table({{"PID", Table::kRight}, {"NAME"}, {"NOTE"}});
  EXPECT_TRUE(table.empty());
  table.add_row({"7", "größe", ""});
  table.add_row({"12345", "a\nb\x1b", "x"});
  EXPECT_FALSE(table.empty());
  EXPECT_EQ(table.text(),
            "  PID  NAME      NOTE\n"
            "    7  größe\n"
            "12345  a\\nb\\x1b  x\n");
  EXPECT_THROW(table.add_row({"1"}), std::logic_error);
}

TEST(PrintableTest, OnlyControlsAndMalformedBytesAreEscaped) {
  const Texts texts = {{"a\\ é € 😀", "a\\ é € 😀"}, {"\t\x7f", "\\t\\x7f"},
                       {"\xc2\x9b", "\\xc2\\x9b"}, {"\xe2\x82", "\\xe2\\x82"},
                       {"\xc0\xaf", "\\xc0\\xaf"}, {"\xed\xa0\x80", "\\xed\\xa0\\x80"}};
  for (const auto& [text, shown] : texts) EXPECT_EQ(printable(text), shown);
}

TEST(SuggestTest, TheNearestNamesAreOffered) {
  const Args names = {"net:tx", "net:rx", "net:rx", "db:query", "db:load", "cache:miss"};
  const std::map<std::string, Args> nearest = {{"net:rxx", {"net:rx"}},
                                               {"NET:RX", {"net:rx"}},
                                               {"db:qeury", {"db:query"}},
                                               {"nte:*", {"net:rx", "net:tx"}},
                                               {"*:mis", {"cache:miss"}},
                                               {"query", {"db:query"}},
                                               {"gpu:draw", {}},
                                               {"zz*", {}},
                                               {"", {}}};
  for (const auto& [pattern, expected] : nearest)
    EXPECT_EQ(nearest_names(pattern, names), expected) << pattern;
  EXPECT_EQ(did_you_mean({}), "");
  EXPECT_EQ(did_you_mean({"a", "b", "c"}), "; did you mean 'a', 'b' or 'c'?");
}

TEST(SuggestTest, AFewAreChosenFromFiftyThousand) {
  Args names;
  for (int i = 50'000; i-- > 0;) names.push_back("group:marker_" + std::to_string(i));
  EXPECT_EQ(nearest_names("group:makrer_31337", names), Args{"group:marker_31337"});
  EXPECT_EQ(nearest_names("gruop:*", names), (Args{"group:marker_0", "group:marker_1", "group:marker_10"}));
}

}  // namespace
}  // namespace shmtrace::test
