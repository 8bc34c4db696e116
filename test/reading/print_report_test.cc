// What print and report show, and how they behave on terminals and pipes.
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "base/table.h"
#include "test/reading/reading_fixture.h"
#include "test/reading/terminal.h"

namespace shmtrace::test {
namespace {

using OutputTest = ReadingTest;

constexpr const char* kHostile = "a\x1b]0;x\x07\n\"\xff</maker>";
constexpr const char* kDisarmed = R"(a\x1b]0;x\x07\n"\xff</maker>)";

void write_many(const std::string& directory, uint64_t count) {
  MsTraceMaker maker(directory);
  trace::EventClass type;
  type.name = "e:e";
  const auto id = maker.writer().declare(type);
  maker.writer().begin_run(kMain, 0, 0);
  for (uint64_t i = 0; i < count; ++i) maker.writer().add(id, kStart + i, {});
  maker.writer().end_run();
}

TEST_F(OutputTest, AStackIsShownByFunctionFileAndLine) {
  {
    MsTraceMaker maker(dir());
    const std::array frames = {
        maker.writer().declare(trace::FunctionInfo{"grow", "/app", 16, "/src/table.c", 12}),
        maker.writer().declare(trace::FunctionInfo{kHostile, "/lib", 32})};
    maker.add(1, "malloc:malloc",
              {{"size", 8}, {"stack", FieldType::kU32, maker.writer().declare_stack(frames)}});
  }
  EXPECT_TRUE(contains(shmtrace_ok({"print", dir()}).out,
                       std::string(" size=8 stack=[grow (table.c:12) <- ") + kDisarmed + "]\n"));
  const Value stack = shmtrace_json({"print", dir()}).at(0)["fields"]["stack"];
  EXPECT_EQ(stack.at(0).text(),
            R"({function: "grow", file: "/src/table.c", line: 12, module: "/app", address: 16})");
  EXPECT_FALSE(stack.at(1).has("line"));
}

TEST_F(OutputTest, NanAndWideIntegersSurviveJson) {
  MsTraceMaker(dir()).add(
      1, "e:e",
      {{"u", FieldType::kU64, UINT64_MAX}, {"i", INT64_MIN}, {"f", FieldType::kF64, 0x7ff8ULL << 48}});
  EXPECT_TRUE(contains(shmtrace_ok({"print", "--json", dir()}).out,
                       R"({"u":18446744073709551615,"i":-9223372036854775808,"f":"NaN"})"));
}

TEST_F(OutputTest, TracedTextStaysTextInNamesValuesAndHosts) {
  MsTraceMaker({.directory = dir(), .host = kHostile}).begin(1, kHostile, {{"s", kHostile}}).end(2, kHostile);
  MsTraceMaker(scratch("b")).add(1, "e:e");
  for (const Args& command : {Args{"print"}, Args{"report"}, Args{"report", "--diff"}}) {
    const std::string out = shmtrace_ok(concat(command, {dir(), scratch("b")})).out;
    EXPECT_TRUE(contains(out, kDisarmed));
    EXPECT_EQ(out.find_first_of("\x1b\x07\xff"), std::string::npos);
    EXPECT_EQ(rows_with(shmtrace_json(concat(command, {dir(), scratch("b")})), "name",
                        "a\x1b]0;x\x07\n\"\ufffd</maker>")
                  .size(),
              command[0] == "print" ? 2U : 1U);
  }
}

TEST_F(OutputTest, DiffPutsTheLargestChangeFirstAndMarksWhatIsNewOrGone) {
  MsTraceMaker(dir())
      .begin(0, "s:slower")
      .end(10, "s:slower")
      .begin(10, "s:gone")
      .end(15, "s:gone")
      .begin(20, "s:same")
      .end(90, "s:same");
  MsTraceMaker(scratch("b"))
      .begin(0, "s:slower")
      .end(20, "s:slower")
      .begin(20, "s:slower")
      .end(25, "s:slower")
      .begin(30, "s:new")
      .end(31, "s:new")
      .begin(40, "s:same")
      .end(110, "s:same");
  EXPECT_EQ("\n" + shmtrace_ok({"report", "--diff", dir(), scratch("b")}).out, R"(
TOTAL BEFORE  AFTER  CHANGE        %  CALLS BEFORE  AFTER  NAME
       10 ms  25 ms  +15 ms  +150.0%             1      2  s:slower
        5 ms   0 ns   -5 ms     gone             1      0  s:gone
        0 ns   1 ms   +1 ms      new             0      1  s:new
       70 ms  70 ms       0       0%             1      1  s:same
)");
  const std::vector<Value> rows =
      shmtrace_json({"report", "--diff", "-e", "s:g*", "--top", "1", dir(), scratch("b")});
  ASSERT_EQ(rows.size(), 1U);
  EXPECT_EQ(rows[0]["calls"].integer(), 0);
  EXPECT_EQ(rows[0]["before"]["total_ns"].integer(), 5'000'000);
  EXPECT_EQ(rows[0]["change"]["self_ns"].integer(), -5'000'000);
  EXPECT_EQ(shmtrace({"report", "--diff", dir()}).status, 2);
}

TEST_F(OutputTest, ATruncatedTraceGivesWhatIsSoundAMessageAndStatusOne) {
  MsTraceMaker(dir()).begin(1, "s:s").end(2, "s:s").add(3, "e:e", {{"n", 1}});
  const std::string whole = read_file(dir() + "/merged-00");
  write_file(dir() + "/merged-00", whole.substr(0, whole.size() - 3));
  for (const Args& command :
       {Args{"print"}, Args{"report"}, Args{"print", "--follow"}, Args{"report", "--min-duration", "1us"}}) {
    const Result result = shmtrace(concat(command, {dir()}));
    EXPECT_EQ(result.status, 1);
    EXPECT_TRUE(contains(result.out, "s:s"));
    EXPECT_FALSE(contains(result.out, "e:e"));
    EXPECT_TRUE(contains(result.err, "merged-00' is cut short"));
  }
}

TEST_F(OutputTest, WhatIsNotOurTraceIsNamedAsWhatItIs) {
  const auto error_for = [](const std::string& path) {
    const Result result = shmtrace({"print", path});
    EXPECT_EQ(result.status, 1);
    return result.err;
  };
  EXPECT_TRUE(contains(error_for(scratch()), "is not a trace"));
  MsTraceMaker(dir()).add(1, "e:e");
  EXPECT_TRUE(contains(error_for(scratch()), "give one of them: " + dir()));
  EXPECT_TRUE(contains(error_for(dir() + "/metadata"), "it is a file"));
  write_file(dir() + "/metadata", "/* CTF 1.8 */\nenv { tracer_name = \"barectf\"; };\n");
  EXPECT_TRUE(contains(error_for(dir()), "from another tracer"));
  trace::make_directory(scratch("session/ust/uid/0/64-bit"));
  EXPECT_TRUE(contains(error_for(scratch("session")), "from another tracer, LTTng"));
}

TEST_F(OutputTest, ColourIsOnlyForATerminalThatWantsIt) {
  MsTraceMaker(dir()).begin(1, "s:s").end(2, "s:s").gap(3, 4);
  for (const char* command : {"print", "report"}) {
    const auto shown = [&](const Args& env, const Args& options = {}) {
      Terminal terminal;
      shmtrace_ok(concat({command, dir()}, options), terminal.options(env));
      return terminal.rest();
    };
    EXPECT_TRUE(contains(shown({}), "\x1b[0m"));
    EXPECT_TRUE(contains(shown({"NO_COLOR="}), "\x1b[0m"));
    EXPECT_FALSE(contains(shown({"NO_COLOR=1"}), "\x1b"));
    EXPECT_FALSE(contains(shown({"TERM=dumb"}), "\x1b"));
    EXPECT_FALSE(contains(split_lines(shown({}, {"--json"})).at(0), "\x1b"));
    const Result piped = shmtrace_ok({command, dir()}, {.env = {"TERM=xterm", "NO_COLOR"}});
    EXPECT_FALSE(contains(piped.out + piped.err, "\x1b"));
  }
}

TEST_F(OutputTest, TablesAlignWideCharacters) {
  base::Table table({{"NAME"}, {"N"}});
  table.add_row({"日本語", "1"});
  table.add_row({"e\u0301", "2"});
  EXPECT_EQ(table.plain_text(), "NAME    N\n日本語  1\ne\u0301       2\n");
}

TEST_F(OutputTest, ProgressAppearsOnATerminalOnceTheWorkIsLongAndIsErased) {
  write_many(dir(), 100'000);
  // An export that nobody reads for a while is long work on any machine.
  const auto export_slowly = [&](const std::string& fifo, const ProcessOptions& options) {
    EXPECT_EQ(mkfifo(fifo.c_str(), 0600), 0);
    const int reader = open(fifo.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ProcessOptions to_fifo = options;
    to_fifo.stdout_file = fifo;
    Process process = start_shmtrace({"export", "--format", "csv", "-o", "-", dir()}, to_fifo);
    std::array<char, 65536> bytes{};
    wait_until([&] { return read(reader, bytes.data(), 1) == 1; });
    const uint64_t until = now_ns() + 550 * kMs;
    wait_until([&] { return now_ns() > until; });
    fcntl(reader, F_SETFL, 0);
    while (read(reader, bytes.data(), bytes.size()) > 0) {
    }
    close(reader);
    return process.wait().err;
  };
  Terminal terminal;
  export_slowly(scratch("first"), terminal.options());
  const std::string shown = terminal.rest();
  EXPECT_TRUE(shown.starts_with("\rshmtrace: reading ")) << shown;
  EXPECT_TRUE(contains(shown, "%\r" + std::string(22, ' ') + "\r"));
  EXPECT_FALSE(contains(export_slowly(scratch("second"), {}), "reading"));
}

TEST_F(OutputTest, AClosedPipeEndsTheCommandQuietlyEvenIfItsSignalIsIgnored) {
  MsTraceMaker(dir()).begin(1, "s:s").end(2, "s:s");
  for (const auto handling : {SIG_DFL, SIG_IGN}) {
    const auto close_pipe = [&] {
      std::array<int, 2> ends{};
      if (pipe(ends.data()) != 0 || dup2(ends[1], STDOUT_FILENO) < 0 || close(ends[0]) != 0) _exit(99);
      (void)std::signal(SIGPIPE, handling);
    };
    for (const Args& command :
         {Args{"print", dir()}, Args{"report", dir()}, Args{"top", "--interval", "10ms"}}) {
      const Result result = shmtrace(command, {.before_exec = close_pipe});
      EXPECT_EQ(result.status, 128 + SIGPIPE) << command[0];
      EXPECT_EQ(result.err, "");
    }
  }
}

// A sanitizer's own memory is beyond any such limit.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST_F(OutputTest, MemoryDoesNotGrowWithChunksOrWithProcessesThatDieInACall) {
  {
    MsTraceMaker maker({.directory = dir(), .rotation = {.size = 1}});
    for (int function = 0; function < 300; ++function)
      maker.enter(0, std::string(200, 'f') + std::to_string(function));
    for (int32_t pid = 100; pid < 30'100; ++pid) {
      maker.as({pid, pid, uint32_t(pid)})
          .begin(pid, "s:s")
          .add(pid + 1, "e:e")
          .add(pid + 1, "shmtrace:process_end");
      if (pid % 100 == 0) maker.commit();
    }
  }
  const auto limit = [] {
    const rlimit bytes{12'000'000, 12'000'000};
    setrlimit(RLIMIT_DATA, &bytes);
  };
  shmtrace_ok({"print", dir()}, {.stdout_file = "/dev/null", .before_exec = limit});
  const Result result =
      shmtrace_ok({"report", "--json", "--min-duration", "1ms", dir()}, {.before_exec = limit});
  const std::vector<Value> rows = parse_json_lines(result.out);
  EXPECT_EQ(rows.at(0)["calls"].integer(), 30'000);
  EXPECT_EQ(rows.size(), 1U + 300);  // The functions never return.
}
#endif

}  // namespace
}  // namespace shmtrace::test
