// Debian's programs, with every function patched that can be: they do what they do untraced.

#include <algorithm>
#include <filesystem>

#include "test/patch/patch_fixture.h"

namespace shmtrace::test {
namespace {

constexpr char kSqliteLibrary[] = "/usr/lib/x86_64-linux-gnu/libsqlite3.so.0";
// The server, by another name.
constexpr char kRedis[] = "/usr/bin/redis-check-rdb";
// No floats: valgrind has no long double, so sqlite would take other paths under it.
constexpr char kQueries[] =
    "create table t(a integer primary key, b text, c integer);"
    "with recursive n(i) as (select 1 union all select i + 1 from n where i < 300) "
    "insert into t select i, printf('%x', i * 7919), i / 3 from n;"
    "create index by_b on t(b); update t set c = c * 2 where b like '%a%';"
    "select count(*), sum(c), max(b), json_group_array(a % 5) from t group by a % 7 order by 2;"
    "select a, sum(c) over (order by b rows 2 preceding) from t limit 5;";

class RealProgramsTest : public PatchTest {
 protected:
  /// Returns the calls by function.
  Counts expect_same_output(const Args& command, const ProcessOptions& options = {}) {
    const Recording recording = record_ok({"--patch", "*", "--patch", "module:*"}, command, options);
    EXPECT_EQ(recording.out, run_ok(command, options).out);
    return reported(recording.directory);
  }
};

TEST_F(RealProgramsTest, Sqlite) {
  EXPECT_GT(expect_same_output({"sqlite3", ":memory:", kQueries}).size(), 500U);
}

TEST_F(RealProgramsTest, Python) {
  const char* script = R"(
import ctypes, decimal, hashlib, json, os, re, threading, zlib
def fail():
    try: json.loads("{")
    except ValueError as error: print(error)
thread = threading.Thread(target=fail); thread.start(); thread.join()
print(hashlib.sha256(zlib.compress(re.sub(r"\d+", "#", "a1b22" * 99).encode())).hexdigest())
print(decimal.Decimal(2).sqrt(), ctypes.CDLL(None).abs(-4), flush=True)
if os.fork() == 0: print("child", flush=True); os._exit(0)
os.wait())";
  const Counts calls = expect_same_output({"/usr/bin/python3", "-S", "-c", script});
  EXPECT_GT(calls.size(), 2000U);
  EXPECT_EQ(calls.count("PyInit__decimal"), 1U) << "a module that was loaded later";
}

TEST_F(RealProgramsTest, Redis) {
  std::filesystem::create_symlink(kRedis, scratch("redis-server"));
  const char* script = R"(
    rm -f dump.rdb
    ./redis-server --port 0 --unixsocket socket --save '' --logfile log &
    until redis-cli -s socket ping >/dev/null 2>&1; do kill -0 $! || exit; done
    redis-cli -s socket <<'END'
set greeting hello
append greeting " world"
zadd ranks 3 c 1 a 2.5 b
zrange ranks 0 -1 withscores
eval "local n = 0 for i = 1, 1000 do n = n + i end return {n, redis.call('get', KEYS[1]), pcall(error)}" 1 greeting
rpush list 3 1 2
sort list
bgsave
shutdown nosave
END
    wait $!)";
  EXPECT_EQ(expect_same_output({"sh", "-c", script}, {.directory = scratch()})["zaddCommand"], 1);
}

TEST_F(RealProgramsTest, CountsOfCallsEqualCallgrinds) {
  const Args command = {"sqlite3", ":memory:", kQueries};
  run_ok(concat({"valgrind", "--tool=callgrind", "--compress-strings=no", "--compress-pos=no",
                 "--dump-instr=yes", "--skip-plt=no", "--callgrind-out-file=" + scratch("callgrind")},
                command));
  // A function is called as often as its first instruction runs. Each is a line "ADDRESS LINE COUNT", except
  // that the line after "calls=" has the cost of the callee.
  std::map<int64_t, int64_t> counted;
  bool is_in_library = false;
  bool is_call = false;
  for (const std::string& line : split_lines(read_file(scratch("callgrind")))) {
    if (line.starts_with("ob=")) is_in_library = line.find("libsqlite3") != std::string::npos;
    if (!std::exchange(is_call, line.starts_with("calls=")) && is_in_library && line.starts_with("0x"))
      counted[std::stol(line, nullptr, 16)] += std::stol(words(line).at(2));
  }

  Counts traced = reported(record_ok({"--patch", "module:libsqlite3*"}, command).directory);
  size_t compared = 0;
  for (const Value& row :
       shmtrace_json({"list", "--functions", std::filesystem::canonical(kSqliteLibrary)})) {
    if (!row["at_launch"].boolean()) continue;
    std::string name = row["name"].string();
    if (const size_t plus = name.find('+'); plus != std::string::npos)
      name = "libsqlite3.so.0" + name.substr(plus);
    EXPECT_EQ(traced[name], counted[row["address"].integer()]) << name;
    compared += traced[name] != 0 ? 1 : 0;
  }
  EXPECT_GT(compared, 500U);
}

TEST_F(RealProgramsTest, NearlyAllFunctionsCanBePatched) {
  for (const std::string file :
       {kSqliteLibrary, kRedis, "/usr/lib/x86_64-linux-gnu/libstdc++.so.6", "/usr/bin/python3"}) {
    double all = 0;
    double at_launch = 0;
    double live = 0;
    for (const std::string& line : split_lines(shmtrace_ok({"list", "--functions", file}).out)) {
      all += 1;
      at_launch += line.starts_with("yes") ? 1 : 0;
      live += line.compare(8, 3, "yes") == 0 ? 1 : 0;
    }
    // In a build by profile, as python3 is, one in twenty of the rows is the cold part of another.
    EXPECT_GE(at_launch / all, file.ends_with("python3") ? 0.93 : 0.95) << file;
    // Debian's python3 is not position-independent, so half of its one-byte jumps would land below address 0.
    EXPECT_GE(live / all, file.ends_with("python3") ? 0.4 : 0.8) << file;
  }
}

TEST_F(RealProgramsTest, ProbesShowSqlitesQueriesAndPythonsImports) {
  const std::string queries = record_ok({"--probe", "sqlite3_prepare_v2(_, sql: str) -> i32"},
                                        {"sqlite3", ":memory:", "select 6 * 7"})
                                  .directory;
  EXPECT_EQ(events_in(queries), (Args{R"(begin probe:sqlite3_prepare_v2 {"sql":"select 6 * 7"})",
                                      R"(end probe:sqlite3_prepare_v2 {"ret":0})"}));
  const std::string imports = record_ok({"--usdt", "python:import__find__load__start(name: str)", "--usdt",
                                         "python:import__find__load__done"},
                                        {"/usr/bin/python3", "-S", "-c", "import json"})
                                  .directory;
  EXPECT_EQ(
      std::ranges::count(events_in(imports), R"(begin python:import__find__load {"name":"json.decoder"})"),
      1);
  // Python 3.12 dropped these probes.
  if (!contains(shmtrace_ok({"list", "--usdt", "/usr/bin/python3"}).out, "function__entry")) return;
  EXPECT_TRUE(contains(record_ok({"--usdt", "python:function__*"}, {"/usr/bin/python3", "-S", "-c", ""}).err,
                       "add --usdt python:line"));
}

class GoogleTestSamplesTest : public RealProgramsTest, public ::testing::WithParamInterface<Build> {};

INSTANTIATE_TEST_SUITE_P(, GoogleTestSamplesTest, ::testing::Values(kPlainGcc, kPlainClang),
                         ::testing::PrintToStringParamName());

// The samples are built here, and GoogleTest itself is Debian's build.
TEST_P(GoogleTestSamplesTest, Pass) {
  std::string text = "#include <stdexcept>\n";
  for (const char* name :
       {"1", "2", "4", "1_unittest", "2_unittest", "3_unittest", "4_unittest", "5_unittest", "6_unittest"})
    text += std::string("#include \"samples/sample") + name + ".cc\"\n";
  write_file(scratch("samples.cc"), text + R"(
    TEST(Vector, ThrowsPastItsEnd) { EXPECT_THROW((void)std::vector<int>(1).at(1), std::out_of_range); }
    TEST(AbortDeathTest, Dies) { EXPECT_DEATH(abort(), ""); })");
  const std::string app = compile(GetParam().command,
                                  {scratch("samples.cc"), "-I/usr/src/googletest/googletest", "-lgtest_main",
                                   "-lgtest", "-lstdc++", "-lm"},
                                  "samples");
  // What Bazel tells this suite is not meant for the GoogleTest that is traced.
  const ProcessOptions apart{.env = {"TEST_PREMATURE_EXIT_FILE", "TESTBRIDGE_TEST_ONLY", "XML_OUTPUT_FILE"}};
  const Counts calls = expect_same_output({app, "--gtest_print_time=0"}, apart);
  EXPECT_GT(calls.size(), 300U);
  EXPECT_EQ(calls.count("testing::TestInfo::Run()"), 1U);
}

}  // namespace
}  // namespace shmtrace::test
