// The csv export, read by SQLite.

#include <bit>
#include <cmath>

#include "test/exports/export_fixture.h"

namespace shmtrace::test {
namespace {

using enum FieldType;

class CsvTest : public ExportTest {
 protected:
  Args query(const Args& arguments, const std::string& sql) const {
    const std::string path = export_to("events.csv", "csv", concat({"--force"}, arguments));
    const Result result = run_ok({"sqlite3", ":memory:", ".import --csv " + path + " events", sql});
    EXPECT_EQ(result.err, "");
    return split_lines(result.out);
  }
};

TEST_F(CsvTest, SqliteLoadsAFleetsTracesWithHostPidAndWallClockTime) {
  UsTraceMaker alpha(scratch("alpha"));
  alpha.start(1, "app").begin(10, "db:query", {Field("table", "users")}).end(17, "db:query");
  UsTraceMaker beta(scratch("beta"), "beta");
  beta.as({100, 101, 1}).start(1, "api").begin(12, "db:query").end(1'000'014, "db:query");
  beta.gap(1'000'020, 1'000'023, 5, "ring_full");
  EXPECT_EQ(
      query({alpha.done(), beta.done()}, "SELECT * FROM events WHERE name != 'shmtrace:process_start'"),
      (Args{(R"(2023-11-14T22:13:20.000010000Z|1700000000000010000|10000|alpha|app|100|100|begin|db:query||)"
             R"({"table":"users"})"),
            "2023-11-14T22:13:20.000012000Z|1700000000000012000|12000|beta|api|100|101|begin|db:query||{}",
            "2023-11-14T22:13:20.000017000Z|1700000000000017000|17000|alpha|app|100|100|end|db:query|7000|{}",
            ("2023-11-14T22:13:21.000014000Z|1700000001000014000|1000014000|beta|api|100|101|end|db:query|"
             "1000002000|{}"),
            ("2023-11-14T22:13:21.000020000Z|1700000001000020000|1000020000|beta|api|100|101|lost|"
             R"(shmtrace:lost|3000|{"count":5,"cause":"ring_full"})")}));
}

TEST_F(CsvTest, NanAndWideIntegersSurvive) {
  UsTraceMaker maker(scratch("trace"));
  maker.add(2, "a:b",
            {{"i", kI64, INT64_MAX}, {"u", kU64, UINT64_MAX}, {"x", kF32, std::bit_cast<uint32_t>(NAN)}});
  EXPECT_EQ(query({maker.done()}, "SELECT fields ->> 'i', fields -> 'u', fields ->> 'x' FROM events"),
            Args{"9223372036854775807|18446744073709551615|NaN"});
}

TEST_F(CsvTest, TracedTextStaysTextAndNoCellIsAFormula) {
  const std::string trace = hostile_trace();
  const std::string text = "'=1+1,\"q\";'\\n\\r\\t\\x1b[31m\\xff</script><b>]]>&\xef\xbf\xbf";
  EXPECT_EQ(query({trace},
                  "SELECT host, process, name, substr(fields ->> 'struct', 1, 9) FROM events "
                  "WHERE fields ->> 'event' = 7"),
            Args{text + "|" + text + "|" + text + "|=1+1,\"q\";"});
  EXPECT_EQ(split_lines(read_file(scratch("events.csv"))).size(), 8U);

  UsTraceMaker maker(scratch("trace"));
  maker.add(1, "+a").add(2, "-a").add(3, "@a").add(4, " =a").add(5, "\t=a").add(6, "a=b");
  EXPECT_EQ(query({maker.done()}, "SELECT name FROM events"),
            (Args{"'+a", "'-a", "'@a", "' =a", "\\t=a", "a=b"}));
}

}  // namespace
}  // namespace shmtrace::test
