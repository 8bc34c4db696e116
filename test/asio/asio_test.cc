// The answers about a server of asio coroutines, against SQLite and the times that the server measured
// itself.
#include <unistd.h>

#include <map>
#include <string>

#include "test/support/support.h"

namespace shmtrace::test {
namespace {

class AsioTest : public TracingTest {
 protected:
  /// Fills the tables `measured`, from the server, and `spans`, from the trace's CSV.
  void record_server(const Args& options, int requests) {
    trace_ = record_ok(concat({"--on-full", "wait", "-e", "http:*", "-e", "app:*", "-e", "db:*"}, options),
                       {program("server"), "40", std::to_string(requests)},
                       {.stdout_file = scratch("measured.csv")})
                 .directory;
    shmtrace_ok({"export", "-o", scratch("events.csv"), "-e", "http:request", "-e", "app:handle", trace_});
    write_file(scratch("load.sql"), R"(
CREATE TABLE measured (name TEXT, n INT, cmd TEXT, least INT, most INT);
CREATE TABLE events (wall_time, wall_ns, time INT, host, process, pid, tid, kind, name TEXT, duration_ns INT, fields);
.import --csv measured.csv measured
.import --csv --skip 1 events.csv events
CREATE TABLE spans AS
  SELECT name, fields ->> 'n' AS n, fields ->> 'cmd' AS cmd, end_fields ->> 'status' AS status, end_time - time AS ns
  FROM (SELECT *, lead(time) OVER socket AS end_time, lead(fields) OVER socket AS end_fields
        FROM events WHERE name = 'http:request' WINDOW socket AS (PARTITION BY fields ->> 'id' ORDER BY rowid))
  WHERE kind = 'begin';
)");
    run_ok({"sqlite3", "db"}, {.directory = scratch(), .stdin_file = scratch("load.sql")});
  }
  Args sql(const std::string& query) const {
    return split_words(run_ok({"sqlite3", scratch("db"), query}).out, "|\n");
  }
  std::vector<Value> report(const Args& options) const {
    return shmtrace_json(concat({"report", trace_}, options));
  }

  std::string trace_;
};

TEST_F(AsioTest, EveryDurationPercentileAndTotalIsRight) {
  constexpr int64_t kClockError = 20'000;
  record_server({}, 80'000);
  for (const std::string name : {"http:request", "app:handle"}) {
    SCOPED_TRACE(name);
    const Args bounds = sql("SELECT least, most FROM measured WHERE name = '" + name + "' ORDER BY n");
    const std::vector<Value> instances = report({"--slowest", "80000", "-e", name, "--filter", "n < 8000"});
    ASSERT_EQ(instances.size(), 8000U);
    int64_t total = 0;
    for (const Value& instance : instances) {
      const int64_t n = instance["fields"]["n"].integer();
      ASSERT_GE(instance["duration_ns"].integer(), std::stoll(bounds.at(2 * n)) - kClockError) << instance;
      ASSERT_LE(instance["duration_ns"].integer(), std::stoll(bounds.at(2 * n + 1)) + kClockError)
          << instance;
      total += instance["duration_ns"].integer();
    }
    EXPECT_EQ(report({"-e", name, "--filter", "n < 8000"}).at(0)["total_ns"].integer(), total);
  }

  const std::vector<Value> groups =
      report({"-e", "http:request", "--by", "cmd,status", "--percentiles", "50,99,99.9"});
  EXPECT_EQ(groups.size(), 6U);
  for (const Value& group : groups) {
    const std::string spans = " FROM spans WHERE cmd = '" + group["by"]["cmd"].string() +
                              "' AND status = " + group["by"]["status"].text();
    EXPECT_EQ(sql("SELECT count(*), sum(ns), max(ns)" + spans),
              (Args{group["calls"].text(), group["total_ns"].text(), group["max_ns"].text()}));
    for (const auto& [name, per_mille] :
         std::map<std::string, int64_t>{{"50", 500}, {"99", 990}, {"99.9", 999}}) {
      const int64_t below = (group["calls"].integer() * per_mille - 1) / 1000;
      const double exact =
          std::stod(sql("SELECT ns" + spans + " ORDER BY ns LIMIT 1 OFFSET " + std::to_string(below)).at(0));
      EXPECT_NEAR(group["percentiles"][name].number(), exact, exact / 100) << group;
    }
  }

  const int64_t longest = std::stoll(sql("SELECT max(ns) FROM spans").at(0));
  for (const int64_t limit : {longest - 1, longest}) {
    const std::string rule = "http:request max > " + std::to_string(limit) + "ns";
    EXPECT_EQ(shmtrace({"report", "--fail-if", rule, trace_}).status, limit < longest ? 3 : 0);
  }

  const std::string index = trace_ + "/shmtrace/seek-index";
  const Args window = {"print", "--from", "-300ms", "--to", "-280ms", trace_};
  ASSERT_TRUE(exists(index));
  const std::string seeking = shmtrace_ok(window).out;
  EXPECT_TRUE(contains(seeking, "http:request"));
  unlink(index.c_str());
  // Another user's trace, or an unwritable one, is scanned.
  if (chown(trace_.c_str(), kNobody, kNobody) != 0) run_ok({"chmod", "u-w", trace_});
  EXPECT_EQ(shmtrace_ok(window).out, seeking);
  EXPECT_FALSE(exists(index));
  run_ok({"chmod", "u+w", trace_});
}

TEST_F(AsioTest, TheSlowestRequestsAreFollowedIntoTheDatabaseAndItsLockAndLeak) {
  record_server({"--locks", "--malloc"}, 8'000);
  Args slowest;
  for (const Value& row : report({"--slowest", "10", "-e", "http:request"}))
    slowest.push_back(row["fields"]["n"].text());
  EXPECT_EQ(slowest, sql("SELECT n FROM spans ORDER BY ns DESC LIMIT 10"));

  for (const Value& query : report({"--slowest", "5", "-e", "db:query"})) {
    const std::string n = query["fields"]["n"].text();
    const Value request = report({"--slowest", "1", "-e", "http:request", "--filter", "n == " + n}).at(0);
    for (const Value& leg : request["threads"].items()) {
      const bool is_query = leg["tid"].integer() == query["tid"].integer();
      EXPECT_EQ(leg["duration_ns"].integer(), is_query ? query["duration_ns"].integer() : 0) << request;
    }
    EXPECT_EQ(request["queued_ns"].integer(),
              request["duration_ns"].integer() - query["duration_ns"].integer());
    for (const Value& lock : query["locks"].items())
      EXPECT_TRUE(contains(lock["name"].string(), "table_lock")) << query;
  }

  const int64_t sets = std::stoll(sql("SELECT count(*) FROM spans WHERE cmd = 'SET'").at(0));
  const Value leak = report({"--malloc", "--within", "db:query"}).at(0);
  EXPECT_TRUE(contains(leak["name"].string(), "append_to_log"));
  EXPECT_EQ(leak["leaked_bytes"].integer(), 1000 * sets);
  EXPECT_TRUE(contains(report({"--malloc", "--growth"}).at(0)["name"].string(), "append_to_log"));
}

}  // namespace
}  // namespace shmtrace::test
