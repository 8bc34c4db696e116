// report --slowest and --within on a real program, which also times its requests itself.
#include "test/resources/resource_fixture.h"

namespace shmtrace::test {
namespace {

using Requests = ResourceTest;

TEST_F(Requests, TheSlowestAgreeWithTheTimesThatTheProgramMeasured) {
  const bool has_sched = !contains(record_command({"--sched"}, {"true"}).err, "perf_event_open");
  const Recording recording =
      record_ok(concat({"--locks", "--malloc", "-e", "*"}, has_sched ? Args{"--sched"} : Args{}),
                {program("requests")});
  const Args measured = split_words(recording.out);
  std::map<int64_t, Value> by_id;
  for (const Value& row : shmtrace_json({"report", "--slowest", "20", recording.directory})) {
    const int64_t id = row["fields"]["id"].integer();
    constexpr int64_t kClockError = 50'000;
    EXPECT_GE(row["duration_ns"].integer(), std::stoll(measured.at(3 * id + 1)) - kClockError);
    EXPECT_LE(row["duration_ns"].integer(), std::stoll(measured.at(3 * id + 2)) + kClockError);
    EXPECT_EQ(row["lock_wait_ns"].integer() != 0, id == 13);
    by_id[id] = row;
  }
  ASSERT_EQ(by_id.size(), 20U);
  const Value& lock = by_id[13]["locks"].at(0);
  EXPECT_EQ(lock["name"].string() + " " + lock["holders"].at(0)["name"].string(), "table_lock compact");
  EXPECT_GE(lock["holders"].at(0)["wait_ns"].unsigned_integer(), 29'000'000U);
  if (has_sched) {
    EXPECT_GT(by_id[7]["asleep_ns"].unsigned_integer(), 10'000'000U);
  }
  const Value heap = shmtrace_json({"report", "--malloc", "--within", "http:request", "--filter",
                                    "id == 7 || id == 13", recording.directory})
                         .at(0);
  EXPECT_EQ(heap["allocated_bytes"].integer(), 1007 + 1013);
  EXPECT_EQ(heap["leaked_bytes"].integer(), 1007);
}

}  // namespace
}  // namespace shmtrace::test
