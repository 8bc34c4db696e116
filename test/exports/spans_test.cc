// The spans export, read as JSON and by SQLite.

#include <algorithm>
#include <map>
#include <set>

#include "test/exports/export_fixture.h"

namespace shmtrace::test {
namespace {

class SpanTableTest : public ExportTest {
 protected:
  static std::vector<Value> span_rows(const Args& arguments) {
    return parse_json_lines(exported("spans", arguments));
  }

  /// Each row's name, its parent's, and the values of `keys`.
  static Args briefly(const std::vector<Value>& rows, const Args& keys) {
    std::map<std::string, std::string> names = {{"null", "-"}};
    for (const Value& row : rows)
      EXPECT_TRUE(names.emplace(row["span_id"].text(), row["name"].string()).second);
    Args lines;
    for (const Value& row : rows) {
      std::string& line =
          lines.emplace_back(row["name"].string() + " in " + names.at(row["parent_id"].text()));
      for (const std::string& key : keys) line += " " + (row.has(key) ? row[key].text() : "-");
    }
    return lines;
  }

  UsTraceMaker maker_{scratch("trace")};
};

TEST_F(SpanTableTest, EachSpanOrCallIsARowWithItsParentAndTheFieldsOfBothEnds) {
  maker_.start(1, "app").enter(10, "main").begin(11, "db:query", {Field("table", "users"), Field("n", 1)});
  maker_.enter(12, "scan").leave(15, "scan").end(16, "db:query", {Field("n", 9)});
  maker_.mark(17, 100, kAsyncBegin, "db:job", 7)
      .mark(18, 101, kAsyncEnd, "db:job", 7, {Field("ok", 1)})
      .leave(20, "main");
  const std::vector<Value> rows = span_rows({maker_.done()});
  EXPECT_EQ(briefly(rows, {"kind", "tid", "time", "duration_ns", "self_ns", "remark", "on_cpu_ns", "fields"}),
            (Args{R"(scan in db:query "function" 100 12000 3000 3000 null - {})",
                  R"(db:query in main "span" 100 11000 5000 2000 null - {table: "users", n: 1, n_end: 9})",
                  R"(db:job in - "async" 100 17000 1000 0 null - {id: 7, ok: 1})",
                  R"(main in - "function" 100 10000 10000 5000 null - {})"}));
  EXPECT_EQ(rows[0]["host"].string() + rows[0]["process"].string() + rows[0]["pid"].text(), "alphaapp100");
  EXPECT_EQ(rows[0]["wall_ns"].integer(), UsTraceMaker::kBootTime + 12'000);
}

TEST_F(SpanTableTest, ASpanThatIsSplitInATimelineIsOneRow) {
  maker_.start(1, "app").enter(10, "open").begin(11, "io:file").leave(12, "open").end(15, "io:file");
  maker_.begin(20, "co:a")
      .begin(21, "co:b")
      .mark(30, 101, trace::Role::kTimedEnd, "co:a", 10'000)
      .end(31, "co:b");
  EXPECT_EQ(briefly(span_rows({maker_.done()}), {"duration_ns", "fields"}),
            (Args{"open in - 2000 {}", "io:file in - 4000 {}", "co:a in - 10000 {}", "co:b in - 10000 {}"}));
}

TEST_F(SpanTableTest, ARowSaysWhereItsDurationIsNotTheTrueOne) {
  maker_.start(1, "app").begin(10, "a:job").add(11, "a:b").gap(12, 18).begin(20, "a:long").end(90, "a:long");
  maker_.mark(91, 100, kAsyncBegin, "a:stuck", 1);
  const Result result = shmtrace_ok({"export", "--format", "spans", "-o", "-", maker_.done()});
  EXPECT_EQ(briefly(parse_json_lines(result.out), {"duration_ns", "remark"}),
            (Args{R"(a:job in - 1000 "guessed")", "a:long in - 70000 null"}));
  EXPECT_TRUE(contains(result.err, "1 async span is left out"));
  EXPECT_TRUE(contains(result.err, "3 events were lost"));
  const Value clipped = span_rows({"--from", "29us", "--to", "39us", maker_.done()}).at(0);
  EXPECT_EQ(clipped["remark"].string(), "clipped");
  EXPECT_EQ(clipped["span_id"].string(), parse_json_lines(result.out)[1]["span_id"].string());
}

TEST_F(SpanTableTest, SchedulingFiguresAddUpToTheDurationWithAnySelection) {
  maker_.start(1, "app").begin(10, "a:job").end(30, "a:job");
  maker_.as({100, 100, 0})
      .add(5, "sched:run")
      .add(12, "sched:preempt")
      .add(15, "sched:run")
      .add(20, "sched:sleep")
      .add(27, "sched:run");
  for (const Args& selection : {Args{}, Args{"-e", "a:job"}}) {
    EXPECT_EQ(
        briefly(span_rows(concat({maker_.done()}, selection)), {"on_cpu_ns", "preempted_ns", "asleep_ns"}),
        Args{"a:job in - 10000 3000 7000"});
  }
}

TEST_F(SpanTableTest, IdsAreUniqueAndDoNotDependOnWhatElseIsExported) {
  maker_.start(1, "app").begin(10, "a:job").begin(10, "a:job").end(11, "a:job").end(12, "a:job");
  TraceMaker other({.directory = scratch("other"), .clock_offset_ns = 5, .host = "beta"}, 0, 1000,
                   {100, 100, 1});
  other.start(1, "app").begin(10, "a:job").end(11, "a:job");
  const auto ids = [](const Args& directories) {
    std::set<std::string> found;
    for (const Value& row : span_rows(directories))
      found.insert(row["span_id"].string() + row["wall_ns"].text());
    return found;
  };
  std::set<std::string> apart = ids({maker_.done()});
  apart.merge(ids({other.done()}));
  EXPECT_EQ(apart.size(), 3U);
  EXPECT_EQ(ids({maker_.done(), other.done()}), apart);
}

TEST_F(SpanTableTest, ChunksExportedOneByOneGiveTheRowsOfTheWholeTrace) {
  const std::string trace = rotated_requests();
  std::string parts;
  for (const std::string& name : list_directory(trace)) {
    if (name.starts_with("chunk-")) parts += exported("spans", {trace + "/" + name});
  }
  EXPECT_EQ(split_lines(parts).size(), 13U);
  EXPECT_EQ(parts, exported("spans", {trace}));
  const Result first = shmtrace_ok({"export", "-o", scratch("a.jsonl"), trace + "/chunk-000002/"});
  EXPECT_TRUE(contains(first.err, "still open; a span is exported with the chunk in which it ends"));
}

TEST_F(SpanTableTest, SqliteGetsTheFiguresOfTheReportFromTheCsv) {
  const std::string trace = record_workshop();
  const std::string path = export_to("spans.csv", "spans", {trace});
  Args expected;
  for (const Value& row : shmtrace_json({"report", "--sort", "name", trace}))
    expected.push_back(row["name"].string() + "|" + row["calls"].text() + "|" + row["total_ns"].text() + "|" +
                       row["self_ns"].text());
  expected.push_back("build_chair|4");
  const Result result =
      run_ok({"sqlite3", ":memory:", ".import --csv " + path + " spans",
              "SELECT name, count(*), sum(duration_ns), sum(self_ns) FROM spans GROUP BY name ORDER BY name",
              ("SELECT p.name, s.fields ->> 'legs' FROM spans s JOIN spans p ON s.parent_id = p.span_id "
               "WHERE s.kind = 'span'")});
  EXPECT_EQ(result.err, "");
  EXPECT_EQ(split_lines(result.out), expected);
}

TEST_F(SpanTableTest, TheEndingOfTheNameCompresses) {
  for (uint64_t i = 1; i < 5000; ++i)
    maker_.begin(2 * i, "a:job", {Field("n", int64_t(i * i))}).end(2 * i + 1, "a:job");
  const std::string trace = maker_.done();
  for (const std::string name : {"a.jsonl", "a.csv"}) {
    const std::string plain = read_file(export_to(name, "spans", {trace}));
    EXPECT_EQ(plain.starts_with("span_id,"), name == "a.csv");
    EXPECT_TRUE(run_ok({"zstd", "-dc", export_to(name + ".zst", "spans", {trace})}).out == plain);
    EXPECT_TRUE(run_ok({"gzip", "-dc", export_to(name + ".gz", "spans", {trace})}).out == plain);
  }
  shmtrace_ok({"export", "-o", scratch("b.jsonl.zst"), trace});
  EXPECT_TRUE(read_file(scratch("b.jsonl.zst")) == read_file(scratch("a.jsonl.zst")));
}

TEST_F(SpanTableTest, TracedTextStaysText) {
  const std::string trace = hostile_trace();
  const Value row = span_rows({trace}).at(0);
  const std::string text = "=1+1,\"q\";'\n\r\t\x1b[31m\ufffd</script><b>]]>&\xef\xbf\xbf";
  for (const char* key : {"host", "process", "name"}) EXPECT_EQ(row[key].string(), text);
  const std::string path = export_to("spans.csv", "spans", {trace});
  EXPECT_EQ(split_lines(read_file(path)).size(), 3U);
  EXPECT_EQ(
      run_ok(
          {"sqlite3", ":memory:", ".import --csv " + path + " spans",
           "SELECT DISTINCT substr(host, 1, 3), substr(process, 1, 3), substr(name, 1, 3), tid FROM spans"})
          .out,
      "'=1|'=1|'=1|100\n");
}

}  // namespace
}  // namespace shmtrace::test
