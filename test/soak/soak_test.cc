// Everything at once, for SOAK_SECONDS: processes fork, exec and are killed, sessions come and go, markers
// are toggled, a collector is killed and restarted, traces rotate, a program is recorded with every source,
// and tools attach to another and are killed. `./dev soak` runs it for ten minutes.

#include <csignal>
#include <cstdio>
#include <cstring>
#include <map>
#include <optional>
#include <random>

#include "test/soak/ledger.h"
#include "test/soak/levels.h"
#include "test/support/support.h"

namespace shmtrace::test {
namespace {

class Soak : public TracingTest {
 protected:
  void expect_every_event(const std::string& directory) {
    const std::string bytes = read_file(scratch("ledger"));
    const auto& ledger = *reinterpret_cast<const Ledger*>(bytes.data());
    std::vector<int> seen(ledger.count);
    uint64_t events = 0;
    for (const std::string& chunk : list_directory(directory)) {
      if (!chunk.starts_with("chunk-")) continue;
      const Trace trace = read_trace(directory + "/" + chunk);
      ASSERT_EQ(trace.lost, 0U) << chunk;
      for (const TraceEvent& event : trace.named("soak:n")) {
        const Value fields = event.fields();
        const int64_t row = fields["row"].integer();
        ASSERT_EQ(fields["n"].integer(), seen.at(row)++) << event;
        ASSERT_EQ(event.pid, ledger.rows[row].pid) << event;
        ++events;
      }
    }
    int killed = 0;
    for (int row = 0; row < ledger.count; ++row) {
      const LedgerRow& counted = ledger.rows[row];
      killed += 1 - counted.left;
      ASSERT_GE(seen[row], counted.emitted) << "process " << counted.pid;
      ASSERT_LE(seen[row], counted.emitted + 1 - counted.left) << "process " << counted.pid;
    }
    std::printf("%lu events of %d process images, %d of them killed, in %zu chunks\n", events, ledger.count,
                killed, list_directory(directory).size() - 1);
    EXPECT_GT(killed, 0);
  }

  // It needs x86-64, ptrace and perf events.
  bool can_use_every_source() {
    Process shop = start("shop");
    shop.read_line();
    const Result tried = shmtrace(attaching_to(shop, {"--duration", "1ms"}));
    const bool is_refused =
        tried.status != 0 && (run({"strace", "-o", "/dev/null", "true"}).status != 0 ||
                              contains(tried.err, "only on x86-64") || contains(tried.err, "perf"));
    if (is_refused) std::printf("only markers are soaked: %s", tried.err.c_str());
    return !is_refused;
  }

  static Args every_source() {
    return split_words(
        "--malloc --locks --sched --profile --patch module:shop --probe sell(n:i64) --usdt shop:sale");
  }

  Args attaching_to(const Process& shop, const Args& more) const {
    return concat(concat({"record", "--force", "-o", scratch("attached"), "--pid", shop.pid_text(),
                          "--attach", "--force-attach"},
                         every_source()),
                  more);
  }

  // The tool either records some sales, or is killed at any point from its start to its end.
  void attach_once(const Process& shop, std::mt19937& random) {
    if (random() % 2 == 0) {
      const Args tool = concat({installed("bin/shmtrace")}, attaching_to(shop, {"--duration", "10ms"}));
      run(concat({"timeout", "--signal=KILL", std::to_string(0.002 * (1 + random() % 100))}, tool));
      return;
    }
    Process tool = start_shmtrace(attaching_to(shop, {}));
    tool.wait_for_stderr("recording process");
    wait_until([&] { return contains(shmtrace({"print", scratch("attached")}).out, "shop:sale"); });
    EXPECT_EQ(tool.stop(SIGINT).status, 0);
    const Numbers sales = read_trace(scratch("attached")).values("shop:sale", "arg1");
    ASSERT_FALSE(sales.empty());
    EXPECT_EQ(sales, iota(std::ssize(sales), sales.front()));
  }

  void expect_every_sale(Process& recorder) {
    const Result result = recorder.finish();
    ASSERT_EQ(result.status, 0) << result;
    EXPECT_TRUE(contains(result.err, " 0 lost"));
    const int64_t sales = std::stoll(split_lines(result.out).back());
    std::map<std::string, int64_t> counts;
    for (const Value& row : shmtrace_json({"report", "--all", scratch("sources")}))
      counts[row["name"].string()] += row.has("calls") ? row["calls"].integer() : row["count"].integer();
    for (const char* name : {"sell", "probe:sell", "shop:sale"}) EXPECT_EQ(counts[name], sales) << name;
    std::printf("%ld sales, each seen by a patch, a probe and USDT\n", sales);
  }
};

TEST_F(Soak, EveryEventIsAccountedForAndMemoryDescriptorsAndSharedFilesLevelOff) {
  const char* chosen = getenv("SOAK_SECONDS");
  const uint64_t until = now_ns() + std::stoull(chosen != nullptr ? chosen : "6") * 1'000'000'000;
  for (const char* session : {"judged", "steady"}) shmtrace_ok({"create", session, "--on-full", "discard"});
  const Args judged = {"-s", "judged", "--rotate-size", "128K"};
  Process collector = start_collector(scratch("judged"), judged);
  Process steady =
      start_collector(scratch("steady"), {"-s", "steady", "--rotate-size", "64K", "--keep", "2"});
  for (const char* session : {"judged", "steady"}) {
    shmtrace_ok({"enable", "soak:*", "-s", session});
    shmtrace_ok({"start", session});
  }
  Process herd = start("herd", {scratch("ledger")});
  const std::string oldest = herd.read_line();

  std::optional<Process> recorder;
  std::string recorded_shop;
  Process attached_shop = start("shop");
  attached_shop.read_line();
  if (can_use_every_source()) {
    const Args record = {"record", "-o",          scratch("sources"), "--rotate-size",
                         "256K",   "--functions", "--lttng"};
    recorder = start_shmtrace(concat(concat(record, every_source()), {"--", program("shop")}));
    recorded_shop = recorder->read_line();
  }

  std::mt19937 random(1);
  Samples samples;
  int rounds = 0;
  for (; rounds < 12 || now_ns() < until; ++rounds) {
    const std::string passing = "passing-" + std::to_string(rounds);
    const bool streams = random() % 2 == 0;
    shmtrace_ok(concat({"create", passing}, streams ? Args{"-o", scratch("passing"), "--force"} : Args{}));
    shmtrace_ok({"enable", "*", "-s", passing});
    shmtrace_ok({"start", passing});
    shmtrace_ok({random() % 2 == 0 ? "enable" : "disable", "toggled:*", "-s", "judged"});
    if (random() % 2 == 0) {
      ASSERT_EQ(collector.stop(SIGKILL).signal, SIGKILL);
      shmtrace_ok({"list"});
      collector = start_collector(scratch("judged"), judged);
    }
    shmtrace_ok({"record", "--pid", oldest, "--duration", "100ms", "-o", scratch("brief"), "--force"});
    shmtrace_ok({"destroy", passing});
    if (streams) read_trace(scratch("passing"));

    for (const char* session : {"judged", "steady"}) shmtrace_ok({"flush", session});
    sample_process(samples, "collector", steady.pid_text());
    sample_process(samples, "program", oldest);
    sample_directory(samples, shm_dir());
    if (!recorder) continue;
    attach_once(attached_shop, random);
    sample_process(samples, "recorder", recorder->pid_text());
    sample_process(samples, "recorded", recorded_shop);
    sample_process(samples, "attached", attached_shop.pid_text());
  }

  EXPECT_EQ(herd.finish().status, 0);
  EXPECT_EQ(attached_shop.finish().status, 0);
  if (recorder) expect_every_sale(*recorder);
  for (const char* session : {"judged", "steady"}) shmtrace_ok({"destroy", session});
  EXPECT_EQ(collector.wait().status, 0);
  EXPECT_TRUE(contains(steady.wait().err, " 0 lost"));
  std::printf("%d rounds\n", rounds);
  expect_every_event(scratch("judged"));
  expect_level(samples);
  shmtrace_ok({"clean"});
  EXPECT_EQ(list_directory(shm_dir()), Args{"control"});
}

}  // namespace
}  // namespace shmtrace::test
